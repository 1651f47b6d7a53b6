"""django-oauth-toolkit as a process: `python -m e2e.harness.oauth_site PORT FOLDER`. See `oauth.py`.

The protocol is all the library's. This file configures it, and adds a sign-in form and `/control`.
"""

import json
import secrets
import sys
import time
from collections import Counter
from types import ModuleType

import django
import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings
from django.http import HttpResponse, JsonResponse

PORT, FOLDER = int(sys.argv[1]), sys.argv[2]
URL = f"http://127.0.0.1:{PORT}"
SIGN_IN = """<!doctype html><title>Sign in</title><form method="post">{% csrf_token %}{{ form }}
<input type="hidden" name="next" value="{{ next }}"><button>Sign in</button></form>"""

claims, lifetimes, requests, state = {}, {}, Counter(), {"down": None}


def new_key() -> str:
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


def access_token(request) -> str:
    """A JWT for the `resource` that the client names (RFC 8707, RFC 9068). Without one, an opaque token."""
    if not (resource := getattr(request, "resource", None)):
        return secrets.token_hex(15)
    name, expiry = request.user.username, time.time() + lifetimes[request.client.client_id]
    named = {"iss": URL, "aud": resource, "sub": name, "exp": int(expiry), "jti": secrets.token_hex(8)}
    return jwt.encode(claims[name] | named, oauth2_settings.OIDC_RSA_PRIVATE_KEY, "RS256", {"typ": "at+jwt"})


def watch(get_response):
    def respond(request):
        requests[" ".join(filter(None, (request.path, request.POST.get("grant_type"))))] += 1
        if state["down"] and request.path != "/control":
            under, status, error, retry_after = state["down"]
            if request.path.startswith(under):
                headers = {"Retry-After": retry_after} if retry_after else {}
                body = json.dumps({"error": error}) if error else ""
                return HttpResponse(body, "application/json", status, headers=headers)
        return get_response(request)

    return respond


APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "oauth2_provider"]
settings.configure(
    SECRET_KEY=secrets.token_hex(),
    ALLOWED_HOSTS=["127.0.0.1"],
    INSTALLED_APPS=APPS,
    # Tables straight from the models, which is seconds quicker than replaying their history.
    MIGRATION_MODULES={app.rpartition(".")[2]: None for app in APPS},
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": f"{FOLDER}/oauth-{PORT}.sqlite",
            "OPTIONS": {
                "timeout": 30,
                "transaction_mode": "IMMEDIATE",
                "init_command": "PRAGMA synchronous=0",
            },
        }
    },
    MIDDLEWARE=[
        "__main__.watch",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [
                    ("django.template.loaders.locmem.Loader", {"registration/login.html": SIGN_IN}),
                    "django.template.loaders.app_directories.Loader",
                ]
            },
        }
    ],
    LOGGING={
        "version": 1,
        "handlers": {"all": {"class": "logging.StreamHandler"}},
        "root": {"handlers": ["all"]},
    },
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    ROOT_URLCONF="oauth_urls",
    STATIC_URL="/static/",
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_ISS_ENDPOINT": URL,
        "OIDC_RSA_PRIVATE_KEY": new_key(),
        "OAUTH2_VALIDATOR_CLASS": "__main__.Validator",
        "ACCESS_TOKEN_GENERATOR": "__main__.access_token",
        "REFRESH_TOKEN_GENERATOR": "oauthlib.oauth2.rfc6749.tokens.random_token_generator",
        "SCOPES": {scope: scope for scope in ("openid", "profile", "email", "offline_access", "repo")},
        "DEFAULT_SCOPES": ["repo"],
        "ACCESS_TOKEN_EXPIRE_SECONDS": lambda request: lifetimes[request.client.client_id],
        "REFRESH_TOKEN_REUSE_PROTECTION": True,
        "COMPLIANT_BCP_RFC9700_PKCE_METHOD": True,
        "OAUTH_DEVICE_VERIFICATION_URI": f"{URL}/device/",
        "DEVICE_FLOW_INTERVAL": 1,
    },
)
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.contrib.auth.views import LoginView  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.core.servers.basehttp import run  # noqa: E402
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.urls import include, path  # noqa: E402
from django.views.decorators.csrf import csrf_exempt  # noqa: E402
from oauth2_provider.models import AccessToken, Application, RefreshToken  # noqa: E402
from oauth2_provider.oauth2_validators import OAuth2Validator  # noqa: E402
from oauth2_provider.settings import oauth2_settings  # noqa: E402


class Validator(OAuth2Validator):
    oidc_claim_scope = None

    def get_additional_claims(self, request):
        return {"sub": request.user.username, **claims[request.user.username]}

    def get_id_token_dictionary(self, token, token_handler, request):
        found, expiry = super().get_id_token_dictionary(token, token_handler, request)
        shortened = oauth2_settings.ID_TOKEN_EXPIRE_SECONDS - lifetimes[request.client.client_id]
        return found | {"exp": found["exp"] - shortened}, expiry


class Control:
    def add_user(self, name, given):
        if name not in claims:
            User.objects.create_user(name, password=name)
        claims[name] = given

    def add_client(self, lifetime, **fields):
        Application.objects.create(algorithm="RS256", skip_authorization=True, **fields)
        lifetimes[fields["client_id"]] = lifetime

    def rotate_key(self, keep_old):
        oauth2_settings.OIDC_RSA_PRIVATE_KEYS_INACTIVE = [self.key()] if keep_old else []
        oauth2_settings.OIDC_RSA_PRIVATE_KEY = new_key()

    def key(self):
        return oauth2_settings.OIDC_RSA_PRIVATE_KEY

    def holder(self, token):
        found = AccessToken.objects.filter(token=token).first()
        return found.user.username if found and found.is_valid() else None

    def tokens(self, name):
        kinds = AccessToken, RefreshToken
        return [each.token for kind in kinds for each in kind.objects.filter(user__username=name)]

    def revoke(self, name):
        for kind in (RefreshToken, AccessToken):
            kind.objects.filter(user__username=name).delete()

    def requests(self):
        return requests

    def set_down(self, down):
        state["down"] = down


@csrf_exempt
def control(request):
    return JsonResponse(getattr(Control(), request.GET["do"])(**json.loads(request.body)), safe=False)


def github_user(request):
    name = Control().holder(request.headers.get("authorization", "").partition(" ")[2])
    return JsonResponse({"login": name}, status=200 if name else 401)


urls = sys.modules["oauth_urls"] = ModuleType("oauth_urls")
urls.urlpatterns = [
    path("control", control),
    path("user", github_user),
    path("accounts/login/", LoginView.as_view()),
    path("", include("oauth2_provider.urls")),
]
call_command("migrate", run_syncdb=True, verbosity=0)
run("127.0.0.1", PORT, get_wsgi_application(), threading=True)
