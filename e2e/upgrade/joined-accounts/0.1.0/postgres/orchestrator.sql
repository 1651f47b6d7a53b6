\restrict saved
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    at double precision NOT NULL,
    action text NOT NULL,
    outcome text NOT NULL,
    name text,
    subject text NOT NULL,
    sender text,
    actor text,
    actor_sender text,
    conversation_id text,
    turn_id text,
    detail text NOT NULL
);
CREATE SEQUENCE public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_id_seq OWNED BY public.audit.id;
CREATE TABLE public.awaited_links (
    wait_id text NOT NULL,
    provider text NOT NULL,
    owner text NOT NULL,
    person text
);
CREATE TABLE public.checkpoint_blobs (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    channel text NOT NULL,
    version text NOT NULL,
    type text NOT NULL,
    blob bytea
);
CREATE TABLE public.checkpoint_migrations (
    v integer NOT NULL
);
CREATE TABLE public.checkpoint_writes (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    checkpoint_id text NOT NULL,
    task_id text NOT NULL,
    idx integer NOT NULL,
    channel text NOT NULL,
    type text,
    blob bytea NOT NULL,
    task_path text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.checkpoints (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    checkpoint_id text NOT NULL,
    parent_checkpoint_id text,
    type text,
    checkpoint jsonb NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL
);
CREATE TABLE public.conversations (
    id text NOT NULL,
    subject text NOT NULL,
    session_id text NOT NULL,
    one_off boolean NOT NULL,
    status text NOT NULL,
    engine text NOT NULL,
    active_turn text,
    last_number integer NOT NULL,
    silence_deadline double precision NOT NULL,
    due_at double precision,
    memory text NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL
);
CREATE TABLE public.credentials (
    owner text NOT NULL,
    provider text NOT NULL,
    subject text NOT NULL,
    sealed text NOT NULL,
    login text,
    version bigint NOT NULL,
    expires_at double precision,
    leased_until double precision NOT NULL,
    linked_at double precision NOT NULL,
    updated_at double precision NOT NULL
);
CREATE TABLE public.installation (
    id integer NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.item_lists (
    conversation_id text NOT NULL,
    labels text NOT NULL,
    stale boolean NOT NULL
);
CREATE TABLE public.items (
    conversation_id text NOT NULL,
    "position" integer NOT NULL,
    part integer NOT NULL,
    id text NOT NULL,
    body text,
    told boolean NOT NULL
);
CREATE TABLE public.link_flows (
    id text NOT NULL,
    owner text NOT NULL,
    provider text NOT NULL,
    subject text NOT NULL,
    stage text NOT NULL,
    sealed text NOT NULL,
    poll_at double precision,
    expires_at double precision NOT NULL
);
CREATE TABLE public.messages (
    conversation_id text NOT NULL,
    frame text NOT NULL,
    "position" integer NOT NULL,
    turn_number integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.notifications (
    id text NOT NULL,
    conversation_id text NOT NULL,
    unless_listened text,
    body text NOT NULL,
    attempts integer NOT NULL,
    due_at double precision NOT NULL
);
CREATE TABLE public.remote_answers (
    run_id text NOT NULL,
    seq bigint NOT NULL,
    is_prompt boolean NOT NULL,
    message text,
    claimed_until double precision NOT NULL
);
CREATE TABLE public.remote_runs (
    run_id text NOT NULL,
    kind text NOT NULL,
    timeout bigint NOT NULL,
    place text,
    callback_key text,
    tracked_at double precision NOT NULL,
    launched_at double precision,
    heard_at double precision,
    excused_at double precision,
    asked_seq bigint NOT NULL,
    next_down_seq bigint NOT NULL,
    concluded boolean NOT NULL,
    ended text,
    stop_at double precision,
    closed_at double precision
);
CREATE TABLE public.request_rates (
    pseudonym text NOT NULL,
    rested_at double precision NOT NULL
);
CREATE TABLE public.response_pieces (
    turn_id text NOT NULL,
    "position" integer NOT NULL,
    text text NOT NULL
);
CREATE TABLE public.responses (
    turn_id text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.run_secrets (
    run_id text NOT NULL,
    sealed text NOT NULL
);
CREATE TABLE public.runs (
    id text NOT NULL,
    conversation_id text NOT NULL,
    turn_id text NOT NULL,
    saga_id text NOT NULL,
    launcher text NOT NULL,
    body text NOT NULL,
    outcome text,
    bookmark text,
    started_at double precision NOT NULL,
    finished_at double precision
);
CREATE TABLE public.shares (
    digest text NOT NULL,
    conversation_id text NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.sign_ins (
    digest text NOT NULL,
    subject text NOT NULL,
    sealed text NOT NULL,
    expires_at double precision NOT NULL,
    renewing_until double precision NOT NULL
);
CREATE TABLE public.token_usage (
    day text NOT NULL,
    subject text NOT NULL,
    slot integer NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL
);
CREATE TABLE public.turns (
    id text NOT NULL,
    conversation_id text NOT NULL,
    number integer NOT NULL,
    saga_id text NOT NULL,
    status text NOT NULL,
    engine text,
    caller text NOT NULL,
    input text NOT NULL,
    progress text,
    ending text,
    revision bigint NOT NULL,
    cancel_requested boolean NOT NULL,
    unseen boolean NOT NULL,
    listened boolean NOT NULL,
    branched_off boolean NOT NULL,
    request_key text,
    fingerprint text,
    remote_url text,
    trace text,
    created_at double precision NOT NULL,
    finished_at double precision
);
CREATE TABLE public.waits (
    id text NOT NULL,
    conversation_id text NOT NULL,
    turn_id text NOT NULL,
    saga_id text NOT NULL,
    kind text NOT NULL,
    status text NOT NULL,
    deadline double precision NOT NULL,
    approver_roles text,
    body text NOT NULL,
    bookmark text NOT NULL,
    closed_by text,
    resumed_by text,
    created_at double precision NOT NULL,
    closed_at double precision
);
CREATE TABLE public.words (
    run_id text NOT NULL,
    seq bigint NOT NULL,
    status text NOT NULL,
    body text NOT NULL
);
ALTER TABLE ONLY public.audit ALTER COLUMN id SET DEFAULT nextval('public.audit_id_seq'::regclass);
COPY public.alembic_version (version_num) FROM stdin;
0006
\.
COPY public.audit (id, at, action, outcome, name, subject, sender, actor, actor_sender, conversation_id, turn_id, detail) FROM stdin;
1	1798610838.9440215	link	linked	claude	openwebui:alice	\N	openwebui:alice	\N	\N	\N	{"flow": "pasted"}
2	1798610839.415441	link	linked	github	openwebui:alice	\N	openwebui:alice	\N	\N	\N	{"flow": "pasted"}
3	1798610839.4887135	link	linked	github	openwebui:bob	\N	openwebui:bob	\N	\N	\N	{"flow": "pasted"}
4	1798610839.6912086	gate	permitted	use-claude	openwebui:bob	\N	\N	\N	conv-3cf23e03dad9f693f769aaf80f8ad05c	turn-5879646621c722cd9dd6737b83a8c7c3	{"origin": "model", "run_id": "run-c81432b41cb32f050bfc060917a6915b", "roles": ["customer"], "approved": false, "providers": ["claude"]}
5	1798610839.9171903	gate	permitted	use-claude	openwebui:alice	\N	\N	\N	conv-f1d7a5a93f411181dccd93ebfe37bece	turn-86299c5438bbca3164be7340ad5feb29	{"origin": "model", "run_id": "run-9ba440a0a38dbe400aa990a81c468965", "roles": ["customer"], "approved": false, "providers": ["claude"]}
6	1798610840.109581	gate	link_needed	use-claude-remote	openwebui:bob	\N	\N	\N	conv-930d17842eefeda0c1392f6edbcee324	turn-410623cb8efe838a376d0e84bc3f7e4c	{"origin": "model", "run_id": "run-d1c894d51679676ee07e5ecad6ff38bd", "roles": ["customer"], "providers": ["claude-remote"]}
7	1798610840.3799725	link	linked	github	openwebui:carol	\N	openwebui:carol	\N	\N	\N	{"flow": "pasted"}
8	1798610840.4515653	link	linked	github	openwebui:dave	\N	openwebui:dave	\N	\N	\N	{"flow": "pasted"}
9	1798610840.4930422	link	linked	claude	openwebui:carol	\N	openwebui:carol	\N	\N	\N	{"flow": "pasted"}
10	1798610840.5290804	link	linked	claude	openwebui:dave	\N	openwebui:dave	\N	\N	\N	{"flow": "pasted"}
11	1798610840.5567276	link	linked	claude	openwebui:erin	\N	openwebui:erin	\N	\N	\N	{"flow": "pasted"}
12	1798610842.618567	link	linked	github	openwebui:erin	\N	openwebui:erin	\N	\N	\N	{"flow": "device"}
13	1798610842.8405318	link	unlinked	github	openwebui:erin	\N	openwebui:erin	\N	\N	\N	{}
14	1798610842.862362	link	linked	claude	openwebui:frank	\N	openwebui:frank	\N	\N	\N	{"flow": "pasted"}
15	1798610844.6806371	link	linked	github	openwebui:frank	\N	openwebui:frank	\N	\N	\N	{"flow": "device"}
16	1798610844.818469	link	unlinked	github	openwebui:frank	\N	openwebui:frank	\N	\N	\N	{}
17	1798610844.8428354	link	linked	claude	openwebui:frank	\N	openwebui:frank	\N	\N	\N	{"flow": "pasted"}
18	1798610844.8730886	link	linked	claude	openwebui:grace	\N	openwebui:grace	\N	\N	\N	{"flow": "pasted"}
19	1798610846.748109	link	linked	github	openwebui:grace	\N	openwebui:grace	\N	\N	\N	{"flow": "device"}
20	1798610846.9496763	link	linked	claude-remote	gateway-1	grace	gateway-1	grace	\N	\N	{"flow": "pasted"}
21	1798610847.0110743	link	linked	claude	gateway-1	heidi	gateway-1	heidi	\N	\N	{"flow": "pasted"}
22	1798610847.1718395	link	linked	github	openwebui:ivan	\N	openwebui:ivan	\N	\N	\N	{"flow": "pasted"}
23	1798610847.20119	link	linked	github	gateway-1	\N	gateway-1	\N	\N	\N	{"flow": "pasted"}
24	1798610847.2182724	link	linked	claude-remote	gateway-1	\N	gateway-1	\N	\N	\N	{"flow": "pasted"}
\.
COPY public.awaited_links (wait_id, provider, owner, person) FROM stdin;
wait-3146d3112955e33722bf1e2bfd621a1d	claude-remote	github:team	openwebui:bob
\.
COPY public.checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob) FROM stdin;
\.
COPY public.checkpoint_migrations (v) FROM stdin;
0
1
2
3
4
5
6
7
8
9
\.
COPY public.checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, idx, channel, type, blob, task_path) FROM stdin;
\.
COPY public.checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata) FROM stdin;
\.
COPY public.conversations (id, subject, session_id, one_off, status, engine, active_turn, last_number, silence_deadline, due_at, memory, created_at, updated_at) FROM stdin;
conv-3cf23e03dad9f693f769aaf80f8ad05c	openwebui:bob	session-368d29cfc9	f	open	langgraph	\N	1	3375410839.5429606	3375410839.5429606	{"summary":"","folded":0,"continuations":{}}	1798610839.5429606	1798610839.7851772
conv-f1d7a5a93f411181dccd93ebfe37bece	openwebui:alice	session-48daace99c	f	open	langgraph	\N	1	3375410839.840391	3375410839.840391	{"summary":"","folded":0,"continuations":{}}	1798610839.840391	1798610839.9759285
conv-930d17842eefeda0c1392f6edbcee324	openwebui:bob	session-b8a73f5116	f	open	langgraph	\N	1	3375410840.0148654	3375410840.0148654	{"summary":"","folded":0,"continuations":{}}	1798610840.0148654	1798610840.1043365
\.
COPY public.credentials (owner, provider, subject, sealed, login, version, expires_at, leased_until, linked_at, updated_at) FROM stdin;
openwebui:alice	github	openwebui:alice	00e2c721bf62.FXJ9wjs5Q0nsYYHjuodboL5HBTxsPi0qcn8NJhcop4aBBjWR+M5x53GoUyZiAJnpNBqrDKikgDWTED9GsEu9QQRnUFm1OILnUU5ETKWEZ7I+f8rXUafe4XALz9PPez88TSwbXTsHjkdbJKLTul1BWRRa1Cspj6tAAllcpPJ0	team	205225555874873	\N	0	1798610839.3968356	1798610839.3972492
github:team	claude	openwebui:alice	00e2c721bf62.O2mND3ZE+GjYbLODSENh6yuFKFarkP20vyzeVoYlC+ueDccYqQ09kJd66aHh6HbwdJInX2ohIDe1V5ZLPS3WThn8H0NTHUSDPsJWFdHGMwaZIHp8ivtLkZCqoeLLQgtHN0QQocVd36LYifq1kEgf	\N	263121597355170	\N	0	1798610838.918682	1798610839.4248588
openwebui:bob	github	openwebui:bob	00e2c721bf62.uuhMPe5tmNdnWPJzWvnTgBGCnUQG1ixc1Oa7vbDnuZ1AgnsZPRZ/2FCKRrgAry6ZUTVINndAhiW19tpkgk38b7DwTnH7FGNIhKlaZEMAv33cghi2cxcuFij0VWuHefOeWX57O191UgTjN+lblyurEgQj44/BhERvoeNfWw3L	team	3322105739724067	\N	0	1798610839.4813962	1798610839.4817173
openwebui:carol	github	openwebui:carol	00e2c721bf62.t7dXKDh9xw0tiJNvdzLYwU0Ftvaz9I/dX7wPYG/VCU1/j38VeyiJ/7JpPhmJnbCbeB7GTB2c/SS2R6V5SUGB55m9KKV4rkGMqPAGqd09Hd8wveijZtcefHqnVCjZMqHSk9p40ybsIFYvOhKA/8MxMz2HnUolRck68muXYic0	crew	3075888234672464	\N	0	1798610840.3712852	1798610840.371569
openwebui:dave	github	openwebui:dave	00e2c721bf62.e42FEjta9O51A/KMBZjYgxAYgYVnMWGm8NwHo0GhhalVK247XGXIJ+boi0O93iEiw0eUztg8Lz7cA5kUgS1Id5wDdq9rEEFCIPvHuNPDDLeeCg7YmNjW0/1TthzdCjxr9s2jZSjNm2xe68W5xxqJ9a8Jq0EGL3JakX6bmsyD	crew	1092087184934172	\N	0	1798610840.443028	1798610840.4432654
github:crew	claude	openwebui:dave	00e2c721bf62.U3bggRRzcZpd43jV41cBMDkcQYDypeUTa2B4Lgl/VXT0tMnSBDXbsgHO6548oyZUQKjCihPLdVq7ONesnoBMMI6vwJf7hZzCiVZivyGuwm8oKshZFmV6CZfMthwaP27NLGrmoiSneN5uiaUxhA4=	\N	4310993637722349	\N	0	1798610840.5252745	1798610840.5256085
github:erin	claude	openwebui:erin	00e2c721bf62.4NzBEJM20C+tDaqu0mOoIUT1LBUpIqk+XCxIYr4RD6yObS2gCRKV4v1TThZmpO1U/aMlitwFk73kc9N03Nl4wz8x8Lhtd97KYv/0YoVyrk8J/Hh3roxSXK7aHsvJkNoxEwlNVGtNzF8zFd36V10=	\N	2748962412818660	\N	0	1798610840.5493639	1798610842.6234279
github:frank	claude	openwebui:frank	00e2c721bf62.ivBhm/Dx6ub6R6B/dBywdJ9zhfCpva6ArOrKd2wi7J7k0IR4FbaWxfC0OR2FI5wq34ecDlHentdOwKhqw7vVI28Iq0lyPYUubyppXJTi7AN/xV+D+2IVndONKv9bdMZuzL9ygXfgW07ufdczg0gl	\N	4327954394932010	\N	0	1798610842.859859	1798610844.6834636
openwebui:frank	claude	openwebui:frank	00e2c721bf62.979nqYVCiWsR2zztqdwwMcGyRBq46QMutiel5Bu6rDqyLcD1ZfXNhs9Oo3pj9juMlMplkPbCKkAPSig+gN8ex3d5yD7HS7rrojnKuhI6g7U1L49Jn0OOaxRQO4tu91x8jNpz7dSv8yaoo72uZi2bLvI+ujjujw==	\N	38491781610622	\N	0	1798610844.8402526	1798610844.8404725
openwebui:grace	github	openwebui:grace	00e2c721bf62.H0mjKTguuJRSaheMiDktk5hsFvbzGrnIxQdketYkzAi+acIKkcTT/zFuMQyGq34IAlCjEJK3b9t38E+AtJ6EYIXF6wGbm1rBeAnQCaQ1u6Wb0WZL4mMSLZIUc7MaBHoZU0MOtzY+szEpPBSKKG2fXli7gTMFyHrMqmx/JtIF4RoMSHc5UVPfLo87xBkiSMIQtUxaB/QrcuTAOSSUdGJDUS400jcUxdk=	Grace	718975008393063	3375410846.7273207	0	1798610846.7427397	1798610846.7430239
github:grace	claude	openwebui:grace	00e2c721bf62.SJq3J0x7SA/9cCXoh8SvuhyCdo+tigbf46OQP+SIoF36fUTW5YQ+bqDnw9SCOLrYMWte7z9JOJeHJquUt/xRfoQWP+DKAFPpBE13vnxANUux+tbeGYwP44MF2tz9pCRj1jHfzk0esuWkaqLbQDGr	\N	2705109729284442	\N	0	1798610844.8704994	1798610846.7537615
github:grace	claude-remote	gateway-1	00e2c721bf62.v+5J1agh3UlHtx0Nrv+BpxV/Rc4yTP7PC77OUJka8LhtjBA+TWdtMxg4RPgjdvWkcZ4dM6sQ1jnoO5ss3FFbtK2/kG/6rD++Fc+lWPn7h869X/QaC01M872cS+MXadKZTTYx8iDyKCZEY/NPJNfgP/Bszvql+g==	\N	702036989422866	\N	0	1798610846.9448354	1798610846.9452374
github:heidi	claude	gateway-1	00e2c721bf62.yCLbx4+7E0INVDh4MkkWb70eBWEb62R4K/cNv0K3bg57YJIC4aTSshAnKcGtuVBVy0F/a8L924X40cwyLAetdD8sSrBbdMHwZI1bCW1rHxwrJQF4lJK9o9QvlPwDk/mIbXjQjS/hsMgqOl/tta00	\N	3680452926930487	\N	0	1798610847.00789	1798610847.0081272
openwebui:ivan	github	openwebui:ivan	00e2c721bf62.VPrFsYQ+KQV4nsS4bPIL1GLQilEPWoHaMWQfIrOjNFoLPCYlKtT7QwGh+X+ht1nQhS4WOfjDhaUjtNe8EHLWNO6ZnG5DP+edg8FFRP7adEPEOlIE6Yp6kNnD9CjyKxTBiPWZEbQosgIkqJ8zIb2PU6Yhjjz3PfLZnMzDTNL6	heidi	89487043966137	\N	0	1798610847.1681287	1798610847.1683693
gateway-1	github	gateway-1	00e2c721bf62.7vbVLr54acYYD/uikMpoNvC8quYjFtkgn/Vx+4f6Ug579pWOHkpctjs8R8kp4UvJ66NCnETbq4M2T329pZzFJwVJ1SuhA+qxe3CSOal42xelZnyREP3KWErwGBmqKxe7xG78vaydeKtq13IVAA9EF0GQ10VxActSmaTy2079	heidi	478874411180961	\N	0	1798610847.1974325	1798610847.1976762
github:heidi	claude-remote	gateway-1	00e2c721bf62.8XUAhL/4vpAQmBqFAihulsBfhNGqZYintDWmf+6FMXbU5RSbBRSrHiJ0fBv+AQZIOIfTxgccRNnUGmhzGIQvE9rhgcpDB+hg7SLXDUqqWxxv/ITEE15imaXaDNbzsHpnQ25rbztmft/+UviE77QdN29nH/F3zXWD	\N	4178031876378614	\N	0	1798610847.2156062	1798610847.2158706
\.
COPY public.installation (id, name) FROM stdin;
\.
COPY public.item_lists (conversation_id, labels, stale) FROM stdin;
\.
COPY public.items (conversation_id, "position", part, id, body, told) FROM stdin;
\.
COPY public.link_flows (id, owner, provider, subject, stage, sealed, poll_at, expires_at) FROM stdin;
\.
COPY public.messages (conversation_id, frame, "position", turn_number, body) FROM stdin;
conv-3cf23e03dad9f693f769aaf80f8ad05c		0	1	{"role":"user","content":"CALL use-claude {}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-3cf23e03dad9f693f769aaf80f8ad05c		1	1	{"role":"assistant","content":"","calls":[{"id":"call_49cf567c2e7e2ac0","name":"use-claude","arguments":"{}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-3cf23e03dad9f693f769aaf80f8ad05c		2	1	{"role":"tool","content":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","calls":[],"call_id":"call_49cf567c2e7e2ac0","late":null,"skill":null,"revealed":[],"refusal":false}
conv-3cf23e03dad9f693f769aaf80f8ad05c		3	1	{"role":"assistant","content":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-f1d7a5a93f411181dccd93ebfe37bece		0	1	{"role":"user","content":"CALL use-claude {}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-f1d7a5a93f411181dccd93ebfe37bece		1	1	{"role":"assistant","content":"","calls":[{"id":"call_68c33c5e95503533","name":"use-claude","arguments":"{}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-f1d7a5a93f411181dccd93ebfe37bece		2	1	{"role":"tool","content":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","calls":[],"call_id":"call_68c33c5e95503533","late":null,"skill":null,"revealed":[],"refusal":false}
conv-f1d7a5a93f411181dccd93ebfe37bece		3	1	{"role":"assistant","content":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-930d17842eefeda0c1392f6edbcee324		0	1	{"role":"user","content":"CALL use-claude-remote {}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-930d17842eefeda0c1392f6edbcee324		1	1	{"role":"assistant","content":"","calls":[{"id":"call_70e9080ad8845be7","name":"use-claude-remote","arguments":"{}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-930d17842eefeda0c1392f6edbcee324		2	1	{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_70e9080ad8845be7","late":null,"skill":null,"revealed":[],"refusal":false}
\.
COPY public.notifications (id, conversation_id, unless_listened, body, attempts, due_at) FROM stdin;
\.
COPY public.remote_answers (run_id, seq, is_prompt, message, claimed_until) FROM stdin;
\.
COPY public.remote_runs (run_id, kind, timeout, place, callback_key, tracked_at, launched_at, heard_at, excused_at, asked_seq, next_down_seq, concluded, ended, stop_at, closed_at) FROM stdin;
\.
COPY public.request_rates (pseudonym, rested_at) FROM stdin;
\.
COPY public.response_pieces (turn_id, "position", text) FROM stdin;
\.
COPY public.responses (turn_id, body) FROM stdin;
\.
COPY public.run_secrets (run_id, sealed) FROM stdin;
run-c81432b41cb32f050bfc060917a6915b	00e2c721bf62.C9cbhGc4TxT6/jYmy+hhrG8anGC8NWq8QfWhYN26zJdWmON3yokAXT8q0L868cY=
run-9ba440a0a38dbe400aa990a81c468965	00e2c721bf62.NaRN3y/HEEe9gW4QMNBNWKqo5IzPSGkOwpFNRNRguWlW+DV3Cl4vb5YowMgdWxw=
\.
COPY public.runs (id, conversation_id, turn_id, saga_id, launcher, body, outcome, bookmark, started_at, finished_at) FROM stdin;
run-c81432b41cb32f050bfc060917a6915b	conv-3cf23e03dad9f693f769aaf80f8ad05c	turn-5879646621c722cd9dd6737b83a8c7c3	turn-5879646621c722cd9dd6737b83a8c7c3	command	{"id":"run-c81432b41cb32f050bfc060917a6915b","conversation_id":"conv-3cf23e03dad9f693f769aaf80f8ad05c","turn_id":"turn-5879646621c722cd9dd6737b83a8c7c3","saga_id":"turn-5879646621c722cd9dd6737b83a8c7c3","caller":{"subject":"openwebui:bob","roles":["customer"],"sender":null},"name":"use-claude","arguments":{},"launcher":"command","place":"e8e329c87fd2cb2aa0fe3ee1268ff9e7","started_at":1798610839.6804442,"session_id":"session-368d29cfc9","plain":false,"links":[{"provider":"claude","owner":"github:team"}],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}	{"text":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","code":null,"continuation":""}	\N	1798610839.6804442	1798610839.7701054
run-9ba440a0a38dbe400aa990a81c468965	conv-f1d7a5a93f411181dccd93ebfe37bece	turn-86299c5438bbca3164be7340ad5feb29	turn-86299c5438bbca3164be7340ad5feb29	command	{"id":"run-9ba440a0a38dbe400aa990a81c468965","conversation_id":"conv-f1d7a5a93f411181dccd93ebfe37bece","turn_id":"turn-86299c5438bbca3164be7340ad5feb29","saga_id":"turn-86299c5438bbca3164be7340ad5feb29","caller":{"subject":"openwebui:alice","roles":["customer"],"sender":null},"name":"use-claude","arguments":{},"launcher":"command","place":"e8e329c87fd2cb2aa0fe3ee1268ff9e7","started_at":1798610839.914123,"session_id":"session-48daace99c","plain":false,"links":[{"provider":"claude","owner":"github:team"}],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}	{"text":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","code":null,"continuation":""}	\N	1798610839.914123	1798610839.9593406
\.
COPY public.shares (digest, conversation_id, expires_at) FROM stdin;
\.
COPY public.sign_ins (digest, subject, sealed, expires_at, renewing_until) FROM stdin;
\.
COPY public.token_usage (day, subject, slot, input_tokens, output_tokens) FROM stdin;
2026-12-30	openwebui:bob	10	58	1
2026-12-30	openwebui:alice	2	58	1
2026-12-30	openwebui:alice	5	80	2
2026-12-30	openwebui:bob	12	140	3
\.
COPY public.turns (id, conversation_id, number, saga_id, status, engine, caller, input, progress, ending, revision, cancel_requested, unseen, listened, branched_off, request_key, fingerprint, remote_url, trace, created_at, finished_at) FROM stdin;
turn-86299c5438bbca3164be7340ad5feb29	conv-f1d7a5a93f411181dccd93ebfe37bece	1	turn-86299c5438bbca3164be7340ad5feb29	succeeded	langgraph	{"subject":"openwebui:alice","roles":["customer"],"sender":null}	{"content":"CALL use-claude {}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"use-claude","run_id":"run-9ba440a0a38dbe400aa990a81c468965","error":null},{"kind":"tool_finished","tool":"use-claude","run_id":"run-9ba440a0a38dbe400aa990a81c468965","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","failure":null,"usage":{"input_tokens":138,"output_tokens":3},"announced":[],"truncated":false}	2233381801032258	f	f	f	f	\N	99db7eaca24cc8556738cc9870178298e80740e8a223c897659476155e77a818	\N	\N	1798610839.843279	1798610839.9759285
turn-5879646621c722cd9dd6737b83a8c7c3	conv-3cf23e03dad9f693f769aaf80f8ad05c	1	turn-5879646621c722cd9dd6737b83a8c7c3	succeeded	langgraph	{"subject":"openwebui:bob","roles":["customer"],"sender":null}	{"content":"CALL use-claude {}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"use-claude","run_id":"run-c81432b41cb32f050bfc060917a6915b","error":null},{"kind":"tool_finished","tool":"use-claude","run_id":"run-c81432b41cb32f050bfc060917a6915b","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","failure":null,"usage":{"input_tokens":138,"output_tokens":3},"announced":[],"truncated":false}	4364538436834892	f	f	f	f	\N	27a3594f2fab6ab1f5bdc1a9908be73420fc5648400d9b05327ddb56dcc2f40a	\N	\N	1798610839.5453205	1798610839.7851772
turn-410623cb8efe838a376d0e84bc3f7e4c	conv-930d17842eefeda0c1392f6edbcee324	1	turn-410623cb8efe838a376d0e84bc3f7e4c	succeeded	langgraph	{"subject":"openwebui:bob","roles":["customer"],"sender":null}	{"content":"CALL use-claude-remote {}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"This needs your claude-remote account. Paste a token at http://127.0.0.1:26699/sessions/accounts or send it to `PUT /connections/claude-remote`, but never into this conversation.\\n\\n`use-claude-remote` will then run by itself. (id: wait-3146d3112955e33722bf1e2bfd621a1d)","failure":null,"usage":{"input_tokens":60,"output_tokens":1},"announced":[{"id":"wait-3146d3112955e33722bf1e2bfd621a1d","kind":"link","owner":{"subject":"openwebui:bob","roles":["customer"],"sender":null},"deadline":3375410840.1036835,"task_id":"run-d1c894d51679676ee07e5ecad6ff38bd","tool":"use-claude-remote","arguments":{},"text":"This needs your claude-remote account. Paste a token at http://127.0.0.1:26699/sessions/accounts or send it to `PUT /connections/claude-remote`, but never into this conversation.","approver_roles":[],"digest":null,"links":[{"provider":"claude-remote","owner":"github:team"}],"run_id":null}],"truncated":false}	2907113846126515	f	f	f	f	\N	a9e538bcf6c98fe41b608930893b1f2af02cb3124aee82e32f71dddf7bb7ed97	\N	\N	1798610840.0175178	1798610840.1043365
\.
COPY public.waits (id, conversation_id, turn_id, saga_id, kind, status, deadline, approver_roles, body, bookmark, closed_by, resumed_by, created_at, closed_at) FROM stdin;
wait-3146d3112955e33722bf1e2bfd621a1d	conv-930d17842eefeda0c1392f6edbcee324	turn-410623cb8efe838a376d0e84bc3f7e4c	turn-410623cb8efe838a376d0e84bc3f7e4c	link	open	3375410840.1036835	[]	{"id":"wait-3146d3112955e33722bf1e2bfd621a1d","kind":"link","owner":{"subject":"openwebui:bob","roles":["customer"],"sender":null},"deadline":3375410840.1036835,"task_id":"run-d1c894d51679676ee07e5ecad6ff38bd","tool":"use-claude-remote","arguments":{},"text":"This needs your claude-remote account. Paste a token at http://127.0.0.1:26699/sessions/accounts or send it to `PUT /connections/claude-remote`, but never into this conversation.","approver_roles":[],"digest":null,"links":[{"provider":"claude-remote","owner":"github:team"}],"run_id":null}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-d1c894d51679676ee07e5ecad6ff38bd","call":{"id":"call_70e9080ad8845be7","name":"use-claude-remote","arguments":"{}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}	\N	\N	1798610840.1123006	\N
\.
COPY public.words (run_id, seq, status, body) FROM stdin;
\.
SELECT pg_catalog.setval('public.audit_id_seq', 24, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.awaited_links
    ADD CONSTRAINT awaited_links_pkey PRIMARY KEY (wait_id, provider);
ALTER TABLE ONLY public.checkpoint_blobs
    ADD CONSTRAINT checkpoint_blobs_pkey PRIMARY KEY (thread_id, checkpoint_ns, channel, version);
ALTER TABLE ONLY public.checkpoint_migrations
    ADD CONSTRAINT checkpoint_migrations_pkey PRIMARY KEY (v);
ALTER TABLE ONLY public.checkpoint_writes
    ADD CONSTRAINT checkpoint_writes_pkey PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx);
ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id);
ALTER TABLE ONLY public.conversations
    ADD CONSTRAINT conversations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (owner, provider);
ALTER TABLE ONLY public.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.item_lists
    ADD CONSTRAINT item_lists_pkey PRIMARY KEY (conversation_id);
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (conversation_id, "position", part);
ALTER TABLE ONLY public.link_flows
    ADD CONSTRAINT link_flows_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (conversation_id, frame, "position");
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.remote_answers
    ADD CONSTRAINT remote_answers_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY public.remote_runs
    ADD CONSTRAINT remote_runs_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.request_rates
    ADD CONSTRAINT request_rates_pkey PRIMARY KEY (pseudonym);
ALTER TABLE ONLY public.response_pieces
    ADD CONSTRAINT response_pieces_pkey PRIMARY KEY (turn_id, "position");
ALTER TABLE ONLY public.responses
    ADD CONSTRAINT responses_pkey PRIMARY KEY (turn_id);
ALTER TABLE ONLY public.run_secrets
    ADD CONSTRAINT run_secrets_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.shares
    ADD CONSTRAINT shares_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.token_usage
    ADD CONSTRAINT token_usage_pkey PRIMARY KEY (day, subject, slot);
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.words
    ADD CONSTRAINT words_pkey PRIMARY KEY (run_id, seq);
CREATE INDEX audit_by_actor ON public.audit USING btree (actor, id);
CREATE INDEX audit_by_conversation ON public.audit USING btree (conversation_id, id);
CREATE INDEX audit_by_subject ON public.audit USING btree (subject, id);
CREATE INDEX audit_by_time ON public.audit USING btree (at);
CREATE INDEX checkpoint_blobs_thread_id_idx ON public.checkpoint_blobs USING btree (thread_id);
CREATE INDEX checkpoint_writes_thread_id_idx ON public.checkpoint_writes USING btree (thread_id);
CREATE INDEX checkpoints_thread_id_idx ON public.checkpoints USING btree (thread_id);
CREATE INDEX conversations_by_due_at ON public.conversations USING btree (due_at);
CREATE UNIQUE INDEX conversations_by_session ON public.conversations USING btree (subject, session_id);
CREATE INDEX conversations_in_order ON public.conversations USING btree (created_at, id);
CREATE INDEX conversations_of_subject ON public.conversations USING btree (subject, created_at, id);
CREATE INDEX credentials_by_subject ON public.credentials USING btree (subject);
CREATE UNIQUE INDEX items_by_id ON public.items USING btree (conversation_id, id);
CREATE INDEX link_flows_by_owner ON public.link_flows USING btree (owner, provider);
CREATE INDEX link_flows_by_poll_at ON public.link_flows USING btree (poll_at);
CREATE INDEX notifications_by_conversation ON public.notifications USING btree (conversation_id);
CREATE INDEX notifications_by_due_at ON public.notifications USING btree (due_at);
CREATE INDEX remote_runs_by_closed_at ON public.remote_runs USING btree (closed_at);
CREATE INDEX runs_by_saga ON public.runs USING btree (conversation_id, saga_id);
CREATE INDEX runs_unfinished ON public.runs USING btree (finished_at, launcher);
CREATE INDEX shares_by_conversation ON public.shares USING btree (conversation_id);
CREATE INDEX sign_ins_by_expiry ON public.sign_ins USING btree (expires_at);
CREATE INDEX turns_by_fingerprint ON public.turns USING btree (fingerprint, created_at);
CREATE UNIQUE INDEX turns_by_request_key ON public.turns USING btree (request_key);
CREATE INDEX turns_by_status ON public.turns USING btree (conversation_id, status, number);
CREATE UNIQUE INDEX turns_in_order ON public.turns USING btree (conversation_id, number);
CREATE INDEX turns_unseen ON public.turns USING btree (conversation_id, unseen);
CREATE INDEX waits_by_conversation ON public.waits USING btree (conversation_id, status);
CREATE INDEX waits_by_kind ON public.waits USING btree (status, kind);
ALTER TABLE ONLY public.awaited_links
    ADD CONSTRAINT awaited_links_wait_id_fkey FOREIGN KEY (wait_id) REFERENCES public.waits(id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.item_lists
    ADD CONSTRAINT item_lists_conversation_id_fkey FOREIGN KEY (conversation_id) REFERENCES public.conversations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_conversation_id_fkey FOREIGN KEY (conversation_id) REFERENCES public.conversations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_conversation_id_fkey FOREIGN KEY (conversation_id) REFERENCES public.conversations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_conversation_id_fkey FOREIGN KEY (conversation_id) REFERENCES public.conversations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.remote_answers
    ADD CONSTRAINT remote_answers_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.response_pieces
    ADD CONSTRAINT response_pieces_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.responses
    ADD CONSTRAINT responses_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.run_secrets
    ADD CONSTRAINT run_secrets_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_conversation_id_fkey FOREIGN KEY (conversation_id) REFERENCES public.conversations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.shares
    ADD CONSTRAINT shares_conversation_id_fkey FOREIGN KEY (conversation_id) REFERENCES public.conversations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_conversation_id_fkey FOREIGN KEY (conversation_id) REFERENCES public.conversations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.waits
    ADD CONSTRAINT waits_conversation_id_fkey FOREIGN KEY (conversation_id) REFERENCES public.conversations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.words
    ADD CONSTRAINT words_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
\unrestrict saved
