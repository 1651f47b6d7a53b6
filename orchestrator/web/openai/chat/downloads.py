"""Download buttons for users of Open WebUI, who have no token with which to follow a reply's links.

Their links are signed, and so must stay out of the reply's text, which is stored, shown to operators and sent
back to models. They go in an `embeds` event, whose HTML Open WebUI shows in a sandboxed frame.
"""

from html import escape

from engines.loop.files import IMAGES
from engines.loop.turn import Ending
from engines.loop.values import Caller, Json
from engines.ports import StoreUnavailable
from orchestrator.conversations.files import FILE_ID
from orchestrator.web.context import ApiContext

MAX_BUTTONS = 100
_FRAME = """<!doctype html><style>
body { display: flex; flex-wrap: wrap; align-items: end; gap: 8px; margin: 0; padding: 8px 0 }
a { padding: 8px 12px; border-radius: 8px; background: #eee; color: #111; font: 14px system-ui }
img { display: block; max-width: 100%; max-height: 320px; margin-bottom: 6px }
</style><body><script>
const tell = () => parent.postMessage({type: "iframe:height", height: document.body.offsetHeight}, "*");
new ResizeObserver(tell).observe(document.body);
</script>"""


async def buttons(api: ApiContext, caller: Caller, shown: str, ending: Ending) -> Json | None:
    """The event for the turn's files, and for any others that the text names, as a missed reply does."""
    ids = [*dict.fromkeys((*(file.id for file in ending.files), *FILE_ID.findall(shown)))][:MAX_BUTTONS]
    try:
        signatures = await api.conversations.files.signatures(caller, ids)
    except StoreUnavailable:  # The reply is whole, and must not end as a failure.
        return None
    links = []
    for file, signature in signatures.items():
        url = escape(f"{api.settings.public_url}/sessions/files/{file.id}/{signature}")
        image = f'<img src="{url}" alt="">' if file.media_type in IMAGES else ""
        links.append(f'<a href="{url}" target="_blank">{image}Download <bdi>{escape(file.name)}</bdi></a>')
    return {"type": "embeds", "data": {"embeds": [_FRAME + "".join(links)]}} if links else None
