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
1	1798250040.6883156	link	linked	github	customer-1	\N	customer-1	\N	\N	\N	{"flow": "pasted"}
2	1798250041.3819237	gate	permitted	count-python	customer-1	\N	\N	\N	conv-4ae3476559737d7cba16610f68ccbde2	turn-c152ff36a179d846440a0816bcda3cb2	{"origin": "model", "run_id": "run-37b3a797958c976b4b524706e6c5cc0a", "roles": ["customer"], "approved": false, "providers": []}
3	1798250041.5998087	gate	approval_needed	refund	customer-1	\N	\N	\N	conv-1ab3d2b93405aa9dfad8f86ca25ff317	turn-086c4602b99c624c388f2e210ec367c2	{"origin": "model", "run_id": "run-6bdbe1bf2ea8deb4343f704a03a9ab6f", "roles": ["customer"], "approver_roles": ["manager"]}
4	1798250041.6547914	gate	permitted	clerk	customer-1	\N	\N	\N	conv-1c7d019475cb64633d7c153940b4db32	turn-84e9a33297717bbe72bc587ea344aab2	{"origin": "model", "run_id": "run-4cacf7ab0f7f000bd23ff271a2df1cc6", "roles": ["customer"], "approved": false, "providers": []}
5	1798250041.7110503	gate	permitted	reserve	customer-1	\N	\N	\N	conv-dc2bec8f5e122e60590248dacfafee54	turn-70338af5d6d72d1f53096019b201b9c7	{"origin": "model", "run_id": "run-111d370e52b4021fe37788f4a3426b9e", "roles": ["customer"], "approved": false, "providers": []}
6	1798250041.7116642	gate	approval_needed	refund	customer-1	\N	\N	\N	conv-dc2bec8f5e122e60590248dacfafee54	turn-70338af5d6d72d1f53096019b201b9c7	{"origin": "model", "run_id": "run-249ea2a09ea38e965286931cadca47ad", "roles": ["customer"], "approver_roles": ["manager"]}
7	1798250043.4883633	gate	permitted	count-python	customer-1	\N	\N	\N	conv-19ad8ac818d79b77ea5181f42eae0bd9	turn-81c3c4a370e955147b83ee9969fa0757	{"origin": "model", "run_id": "run-1ada9542967b6aa23a93ce68f51e8578", "roles": ["customer"], "approved": false, "providers": []}
8	1798250043.513984	gate	permitted	upsert	customer-1	\N	\N	\N	conv-9346a5aa25acca15e1d540f979a9a02c	turn-2da6c903de20c5a1369c7244fbf2d1a1	{"origin": "model", "run_id": "run-635f991bc243eb73d44b9cf9a439d3a5", "roles": ["customer"], "approved": false, "providers": []}
9	1798250043.5421083	gate	permitted	count-python	customer-1	\N	\N	\N	conv-08d99c7fd82e84b87c7a6b2e67a3ead2	turn-c6489e191841f41467837142cfa17eee	{"origin": "model", "run_id": "run-ffb209a3a2122b67c3a35e807dd840b0", "roles": ["customer"], "approved": false, "providers": []}
\.
COPY public.awaited_links (wait_id, provider, owner, person) FROM stdin;
\.
COPY public.checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob) FROM stdin;
turn-81c3c4a370e955147b83ee9969fa0757		__start__	00000000000000000000000000000001.0.05461644746309735	msgpack	\\x81a8706f736974696f6e85af636f6e766572736174696f6e5f6964d925636f6e762d3139616438616338313864373962373765613531383166343265616530626439a77475726e5f6964d9257475726e2d3831633363346133373065393535313437623833656539393639666130373537a87265766973696f6ecf000dbfe9e8a7d94da564656c617900aa656e6465645f7475726ec2
turn-81c3c4a370e955147b83ee9969fa0757		position	00000000000000000000000000000002.0.5606430164384893	msgpack	\\x85af636f6e766572736174696f6e5f6964d925636f6e762d3139616438616338313864373962373765613531383166343265616530626439a77475726e5f6964d9257475726e2d3831633363346133373065393535313437623833656539393639666130373537a87265766973696f6ecf000dbfe9e8a7d94da564656c617900aa656e6465645f7475726ec2
turn-2da6c903de20c5a1369c7244fbf2d1a1		__start__	00000000000000000000000000000001.0.20641976579549093	msgpack	\\x81a8706f736974696f6e85af636f6e766572736174696f6e5f6964d925636f6e762d3933343661356161323561636361313565316435343066393739613961303263a77475726e5f6964d9257475726e2d3264613663393033646532306335613133363963373234346662663264316131a87265766973696f6ecf00026c9a9c0b8f71a564656c617900aa656e6465645f7475726ec2
turn-2da6c903de20c5a1369c7244fbf2d1a1		position	00000000000000000000000000000002.0.02832970192539286	msgpack	\\x85af636f6e766572736174696f6e5f6964d925636f6e762d3933343661356161323561636361313565316435343066393739613961303263a77475726e5f6964d9257475726e2d3264613663393033646532306335613133363963373234346662663264316131a87265766973696f6ecf00026c9a9c0b8f71a564656c617900aa656e6465645f7475726ec2
turn-c6489e191841f41467837142cfa17eee		__start__	00000000000000000000000000000001.0.5913155931254107	msgpack	\\x81a8706f736974696f6e85af636f6e766572736174696f6e5f6964d925636f6e762d3038643939633766643832653834623837633761366232653637613365616432a77475726e5f6964d9257475726e2d6336343839653139313834316634313436373833373134326366613137656565a87265766973696f6ecf000f26f49b808ddba564656c617900aa656e6465645f7475726ec2
turn-c6489e191841f41467837142cfa17eee		position	00000000000000000000000000000002.0.20527972044403842	msgpack	\\x85af636f6e766572736174696f6e5f6964d925636f6e762d3038643939633766643832653834623837633761366232653637613365616432a77475726e5f6964d9257475726e2d6336343839653139313834316634313436373833373134326366613137656565a87265766973696f6ecf000f26f49b808ddba564656c617900aa656e6465645f7475726ec2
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
turn-81c3c4a370e955147b83ee9969fa0757		1f200cf3-a160-6e99-bfff-ed18609339a8	44ba59f0-0555-f0fe-ab35-0ffeeb036e8b	0	position	msgpack	\\x85af636f6e766572736174696f6e5f6964d925636f6e762d3139616438616338313864373962373765613531383166343265616530626439a77475726e5f6964d9257475726e2d3831633363346133373065393535313437623833656539393639666130373537a87265766973696f6ecf000dbfe9e8a7d94da564656c617900aa656e6465645f7475726ec2	~__pregel_pull, __start__
turn-81c3c4a370e955147b83ee9969fa0757		1f200cf3-a160-6e99-bfff-ed18609339a8	44ba59f0-0555-f0fe-ab35-0ffeeb036e8b	1	branch:to:step	null	\\x	~__pregel_pull, __start__
turn-2da6c903de20c5a1369c7244fbf2d1a1		1f200cf3-a1b7-65b7-bfff-ad460f19e2e5	ead3c2bc-db77-e62b-255c-bf12bee472ab	0	position	msgpack	\\x85af636f6e766572736174696f6e5f6964d925636f6e762d3933343661356161323561636361313565316435343066393739613961303263a77475726e5f6964d9257475726e2d3264613663393033646532306335613133363963373234346662663264316131a87265766973696f6ecf00026c9a9c0b8f71a564656c617900aa656e6465645f7475726ec2	~__pregel_pull, __start__
turn-2da6c903de20c5a1369c7244fbf2d1a1		1f200cf3-a1b7-65b7-bfff-ad460f19e2e5	ead3c2bc-db77-e62b-255c-bf12bee472ab	1	branch:to:step	null	\\x	~__pregel_pull, __start__
turn-c6489e191841f41467837142cfa17eee		1f200cf3-a1ff-6a90-bfff-d6299a3a44f9	2659b561-ecf6-e184-6efd-000c393aa71d	0	position	msgpack	\\x85af636f6e766572736174696f6e5f6964d925636f6e762d3038643939633766643832653834623837633761366232653637613365616432a77475726e5f6964d9257475726e2d6336343839653139313834316634313436373833373134326366613137656565a87265766973696f6ecf000f26f49b808ddba564656c617900aa656e6465645f7475726ec2	~__pregel_pull, __start__
turn-c6489e191841f41467837142cfa17eee		1f200cf3-a1ff-6a90-bfff-d6299a3a44f9	2659b561-ecf6-e184-6efd-000c393aa71d	1	branch:to:step	null	\\x	~__pregel_pull, __start__
\.
COPY public.checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata) FROM stdin;
turn-81c3c4a370e955147b83ee9969fa0757		1f200cf3-a160-6e99-bfff-ed18609339a8	\N	\N	{"v": 4, "id": "1f200cf3-a160-6e99-bfff-ed18609339a8", "ts": "2026-12-26T01:54:03.466090+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.05461644746309735"}, "updated_channels": ["__start__"]}	{"step": -1, "source": "input", "parents": {}}
turn-81c3c4a370e955147b83ee9969fa0757		1f200cf3-a163-6d57-8000-875be0f05824	1f200cf3-a160-6e99-bfff-ed18609339a8	\N	{"v": 4, "id": "1f200cf3-a163-6d57-8000-875be0f05824", "ts": "2026-12-26T01:54:03.467285+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.05461644746309735"}}, "channel_values": {"branch:to:step": null}, "channel_versions": {"position": "00000000000000000000000000000002.0.5606430164384893", "__start__": "00000000000000000000000000000002.0.5606430164384893", "branch:to:step": "00000000000000000000000000000002.0.5606430164384893"}, "updated_channels": ["branch:to:step", "position"]}	{"step": 0, "source": "loop", "parents": {}}
turn-2da6c903de20c5a1369c7244fbf2d1a1		1f200cf3-a1b7-65b7-bfff-ad460f19e2e5	\N	\N	{"v": 4, "id": "1f200cf3-a1b7-65b7-bfff-ad460f19e2e5", "ts": "2026-12-26T01:54:03.501498+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.20641976579549093"}, "updated_channels": ["__start__"]}	{"step": -1, "source": "input", "parents": {}}
turn-2da6c903de20c5a1369c7244fbf2d1a1		1f200cf3-a1b8-6908-8000-ddb1b901e906	1f200cf3-a1b7-65b7-bfff-ad460f19e2e5	\N	{"v": 4, "id": "1f200cf3-a1b8-6908-8000-ddb1b901e906", "ts": "2026-12-26T01:54:03.501995+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.20641976579549093"}}, "channel_values": {"branch:to:step": null}, "channel_versions": {"position": "00000000000000000000000000000002.0.02832970192539286", "__start__": "00000000000000000000000000000002.0.02832970192539286", "branch:to:step": "00000000000000000000000000000002.0.02832970192539286"}, "updated_channels": ["branch:to:step", "position"]}	{"step": 0, "source": "loop", "parents": {}}
turn-c6489e191841f41467837142cfa17eee		1f200cf3-a1ff-6a90-bfff-d6299a3a44f9	\N	\N	{"v": 4, "id": "1f200cf3-a1ff-6a90-bfff-d6299a3a44f9", "ts": "2026-12-26T01:54:03.531105+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.5913155931254107"}, "updated_channels": ["__start__"]}	{"step": -1, "source": "input", "parents": {}}
turn-c6489e191841f41467837142cfa17eee		1f200cf3-a203-65b0-8000-d88c4e78331f	1f200cf3-a1ff-6a90-bfff-d6299a3a44f9	\N	{"v": 4, "id": "1f200cf3-a203-65b0-8000-d88c4e78331f", "ts": "2026-12-26T01:54:03.532622+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.5913155931254107"}}, "channel_values": {"branch:to:step": null}, "channel_versions": {"position": "00000000000000000000000000000002.0.20527972044403842", "__start__": "00000000000000000000000000000002.0.20527972044403842", "branch:to:step": "00000000000000000000000000000002.0.20527972044403842"}, "updated_channels": ["branch:to:step", "position"]}	{"step": 0, "source": "loop", "parents": {}}
\.
COPY public.conversations (id, subject, session_id, one_off, status, engine, active_turn, last_number, silence_deadline, due_at, memory, created_at, updated_at) FROM stdin;
conv-4ae3476559737d7cba16610f68ccbde2	customer-1	resting	f	open	langgraph	\N	5	3375050041.525241	3375050041.525241	{"summary":"","folded":0,"continuations":{}}	1798250040.725905	1798250041.5481007
conv-1ab3d2b93405aa9dfad8f86ca25ff317	customer-1	approval	f	open	langgraph	\N	1	3375050041.5754695	3375050041.5754695	{"summary":"","folded":0,"continuations":{}}	1798250041.5754695	1798250041.5962925
conv-1c7d019475cb64633d7c153940b4db32	customer-1	question	f	open	langgraph	\N	1	3375050041.627117	3375050041.627117	{"summary":"","folded":0,"continuations":{}}	1798250041.627117	1798250041.66341
conv-dc2bec8f5e122e60590248dacfafee54	customer-1	saga	f	open	langgraph	\N	1	3375050041.682889	3375050041.682889	{"summary":"","folded":0,"continuations":{}}	1798250041.682889	1798250041.71604
conv-f1907a5b45938de2e78aa0a63631e2e0	customer-1	wake-up	f	open	langgraph	\N	1	3375050041.735339	2586650041.7549424	{"summary":"","folded":0,"continuations":{}}	1798250041.7353394	1798250041.7659478
conv-fa58d9f83609ed27b1d825bcf7d27dd8	customer-1	woken	f	open	langgraph	\N	2	3375050041.784766	3375050041.784766	{"summary":"","folded":0,"continuations":{}}	1798250041.784766	1798250043.1558187
conv-bc43f2ade672186e77356ec17f45773f	customer-1	backed-off	f	open	langgraph	\N	1	3375050043.264682	3375050043.264682	{"summary":"","folded":0,"continuations":{}}	1798250043.2646816	1798250043.3471196
conv-19ad8ac818d79b77ea5181f42eae0bd9	customer-1	thinking	f	open	langgraph	turn-81c3c4a370e955147b83ee9969fa0757	2	3375050043.467807	1798250073.458661	{"summary":"","folded":0,"continuations":{}}	1798250043.4551466	1798250043.4688394
conv-9346a5aa25acca15e1d540f979a9a02c	customer-1	idempotent	f	open	langgraph	turn-2da6c903de20c5a1369c7244fbf2d1a1	1	3375050043.4873238	1798250073.4915733	{"summary":"","folded":0,"continuations":{}}	1798250043.4873238	1798250043.4879706
conv-08d99c7fd82e84b87c7a6b2e67a3ead2	customer-1	unknown	f	open	langgraph	turn-c6489e191841f41467837142cfa17eee	1	3375050043.5206203	1798250073.524403	{"summary":"","folded":0,"continuations":{}}	1798250043.5206206	1798250043.521179
\.
COPY public.credentials (owner, provider, subject, sealed, login, version, expires_at, leased_until, linked_at, updated_at) FROM stdin;
customer-1	github	customer-1	00e2c721bf62.bLkGflJ8C0+/ydISAzDITaHZdw7WRTU+LDaRcO8ADQ7a9AcSTX+UFdtl6hEK6Kx51XvqDVf3Hn1uWPkjyanuG9PrCKR7OcQrHQRJR55yZ/0+EgiPvP67MnG0xvXRBKCwe19VJ4rA9JBZq/u/xRP+1kETNFEVgoUNIw==	\N	1282576205915307	\N	0	1798250040.6646087	1798250040.678631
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
conv-4ae3476559737d7cba16610f68ccbde2		0	1	{"role":"user","content":"My name is Ada.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		1	1	{"role":"assistant","content":"echo: My name is Ada.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		2	2	{"role":"user","content":"CALL count-python {\\"label\\": \\"done\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		3	2	{"role":"assistant","content":"","calls":[{"id":"call_9176d143e6195114","name":"count-python","arguments":"{\\"label\\": \\"done\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		4	2	{"role":"tool","content":"count-python ran done","calls":[],"call_id":"call_9176d143e6195114","late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		5	2	{"role":"assistant","content":"count-python ran done","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		6	3	{"role":"user","content":"Two.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		7	3	{"role":"assistant","content":"echo: Two.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		8	4	{"role":"user","content":"Three.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		9	4	{"role":"assistant","content":"echo: Three.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		10	5	{"role":"user","content":"Four.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-4ae3476559737d7cba16610f68ccbde2		11	5	{"role":"assistant","content":"echo: Four.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-1ab3d2b93405aa9dfad8f86ca25ff317		0	1	{"role":"user","content":"CALL refund {\\"label\\": \\"approval\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-1ab3d2b93405aa9dfad8f86ca25ff317		1	1	{"role":"assistant","content":"","calls":[{"id":"call_e4492f355c03e74d","name":"refund","arguments":"{\\"label\\": \\"approval\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-1ab3d2b93405aa9dfad8f86ca25ff317		2	1	{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_e4492f355c03e74d","late":null,"skill":null,"revealed":[],"refusal":false}
conv-1c7d019475cb64633d7c153940b4db32		0	1	{"role":"user","content":"CALL clerk {\\"input\\": \\"CALL ask_user {\\\\\\"question\\\\\\": \\\\\\"Which?\\\\\\"}\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-1c7d019475cb64633d7c153940b4db32	run-4cacf7ab0f7f000bd23ff271a2df1cc6	0	1	{"role":"user","content":"CALL ask_user {\\"question\\": \\"Which?\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-1c7d019475cb64633d7c153940b4db32	run-4cacf7ab0f7f000bd23ff271a2df1cc6	1	1	{"role":"assistant","content":"","calls":[{"id":"call_e970d8744d87cb6d","name":"ask_user","arguments":"{\\"question\\": \\"Which?\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-1c7d019475cb64633d7c153940b4db32	run-4cacf7ab0f7f000bd23ff271a2df1cc6	2	1	{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_e970d8744d87cb6d","late":null,"skill":null,"revealed":[],"refusal":false}
conv-1c7d019475cb64633d7c153940b4db32		1	1	{"role":"assistant","content":"","calls":[{"id":"call_f9d5a003d6d04132","name":"clerk","arguments":"{\\"input\\": \\"CALL ask_user {\\\\\\"question\\\\\\": \\\\\\"Which?\\\\\\"}\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-1c7d019475cb64633d7c153940b4db32		2	1	{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_f9d5a003d6d04132","late":null,"skill":null,"revealed":[],"refusal":false}
conv-dc2bec8f5e122e60590248dacfafee54		0	1	{"role":"user","content":"CALL reserve {\\"label\\": \\"saga\\"}\\nCALL refund {\\"label\\": \\"saga\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-dc2bec8f5e122e60590248dacfafee54		1	1	{"role":"assistant","content":"","calls":[{"id":"call_f7ac6213e166e497","name":"reserve","arguments":"{\\"label\\": \\"saga\\"}"},{"id":"call_a931525aa33f9ded","name":"refund","arguments":"{\\"label\\": \\"saga\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-dc2bec8f5e122e60590248dacfafee54		2	1	{"role":"tool","content":"count-python ran saga","calls":[],"call_id":"call_f7ac6213e166e497","late":null,"skill":null,"revealed":[],"refusal":false}
conv-dc2bec8f5e122e60590248dacfafee54		3	1	{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_a931525aa33f9ded","late":null,"skill":null,"revealed":[],"refusal":false}
conv-f1907a5b45938de2e78aa0a63631e2e0		0	1	{"role":"user","content":"CALL wake_me_later {\\"seconds\\": 788400000.0, \\"note\\": \\"Some day.\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-f1907a5b45938de2e78aa0a63631e2e0		1	1	{"role":"assistant","content":"","calls":[{"id":"call_a7db0c155651cec8","name":"wake_me_later","arguments":"{\\"seconds\\": 788400000.0, \\"note\\": \\"Some day.\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-f1907a5b45938de2e78aa0a63631e2e0		2	1	{"role":"tool","content":"You will be woken at 2051-12-20T01:54:01+00:00. Answer the user now.","calls":[],"call_id":"call_a7db0c155651cec8","late":null,"skill":null,"revealed":[],"refusal":false}
conv-f1907a5b45938de2e78aa0a63631e2e0		3	1	{"role":"assistant","content":"You will be woken at 2051-12-20T01:54:01+00:00. Answer the user now.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-fa58d9f83609ed27b1d825bcf7d27dd8		0	1	{"role":"user","content":"CALL wake_me_later {\\"seconds\\": 1, \\"note\\": \\"Soon.\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-fa58d9f83609ed27b1d825bcf7d27dd8		1	1	{"role":"assistant","content":"","calls":[{"id":"call_32cfb677effeccdc","name":"wake_me_later","arguments":"{\\"seconds\\": 1, \\"note\\": \\"Soon.\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-fa58d9f83609ed27b1d825bcf7d27dd8		2	1	{"role":"tool","content":"You will be woken at 2026-12-26T01:54:02+00:00. Answer the user now.","calls":[],"call_id":"call_32cfb677effeccdc","late":null,"skill":null,"revealed":[],"refusal":false}
conv-fa58d9f83609ed27b1d825bcf7d27dd8		3	1	{"role":"assistant","content":"You will be woken at 2026-12-26T01:54:02+00:00. Answer the user now.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-fa58d9f83609ed27b1d825bcf7d27dd8		4	2	{"role":"tool","content":"The time has come. Do not ask again; act on your note now: Soon.","calls":[],"call_id":"call_32cfb677effeccdc","late":{"id":"call_32cfb677effeccdc","name":"wake_me_later","arguments":"{\\"seconds\\": 1, \\"note\\": \\"Soon.\\"}"},"skill":null,"revealed":[],"refusal":false}
conv-fa58d9f83609ed27b1d825bcf7d27dd8		5	2	{"role":"assistant","content":"The time has come. Do not ask again; act on your note now: Soon.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-bc43f2ade672186e77356ec17f45773f		1	1	{"role":"assistant","content":"echo: Try twice. [script-bec812453105]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-9346a5aa25acca15e1d540f979a9a02c		0	1	{"role":"user","content":"CALL upsert {\\"label\\": \\"idempotent\\", \\"until\\": \\"upgraded\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-bc43f2ade672186e77356ec17f45773f		0	1	{"role":"user","content":"Try twice. [script-bec812453105]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-08d99c7fd82e84b87c7a6b2e67a3ead2		0	1	{"role":"user","content":"CALL count-python {\\"label\\": \\"unknown\\", \\"until\\": \\"upgraded\\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-19ad8ac818d79b77ea5181f42eae0bd9		0	1	{"role":"user","content":"Think. [script-6af667952397]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-19ad8ac818d79b77ea5181f42eae0bd9		1	1	{"role":"assistant","content":"","calls":[{"id":"call_751296960b7c6378","name":"count-python","arguments":"{\\"label\\": \\"thinking\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}
conv-19ad8ac818d79b77ea5181f42eae0bd9		2	1	{"role":"tool","content":"count-python ran thinking","calls":[],"call_id":"call_751296960b7c6378","late":null,"skill":null,"revealed":[],"refusal":false}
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
\.
COPY public.runs (id, conversation_id, turn_id, saga_id, launcher, body, outcome, bookmark, started_at, finished_at) FROM stdin;
run-37b3a797958c976b4b524706e6c5cc0a	conv-4ae3476559737d7cba16610f68ccbde2	turn-c152ff36a179d846440a0816bcda3cb2	turn-c152ff36a179d846440a0816bcda3cb2	python	{"id":"run-37b3a797958c976b4b524706e6c5cc0a","conversation_id":"conv-4ae3476559737d7cba16610f68ccbde2","turn_id":"turn-c152ff36a179d846440a0816bcda3cb2","saga_id":"turn-c152ff36a179d846440a0816bcda3cb2","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"done"},"launcher":"python","place":"1fc5a761bd028ef5de3f67f8b45e7c72","started_at":1798250041.3732142,"session_id":"resting","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}	{"text":"count-python ran done","code":null,"continuation":""}	\N	1798250041.3732142	1798250041.394935
run-111d370e52b4021fe37788f4a3426b9e	conv-dc2bec8f5e122e60590248dacfafee54	turn-70338af5d6d72d1f53096019b201b9c7	turn-70338af5d6d72d1f53096019b201b9c7	python	{"id":"run-111d370e52b4021fe37788f4a3426b9e","conversation_id":"conv-dc2bec8f5e122e60590248dacfafee54","turn_id":"turn-70338af5d6d72d1f53096019b201b9c7","saga_id":"turn-70338af5d6d72d1f53096019b201b9c7","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"reserve","arguments":{"label":"saga"},"launcher":"python","place":"1fc5a761bd028ef5de3f67f8b45e7c72","started_at":1798250041.703968,"session_id":"saga","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":"release","outcome":null,"finished_at":null}	{"text":"count-python ran saga","code":null,"continuation":""}	\N	1798250041.703968	1798250041.7189438
run-1ada9542967b6aa23a93ce68f51e8578	conv-19ad8ac818d79b77ea5181f42eae0bd9	turn-81c3c4a370e955147b83ee9969fa0757	turn-81c3c4a370e955147b83ee9969fa0757	python	{"id":"run-1ada9542967b6aa23a93ce68f51e8578","conversation_id":"conv-19ad8ac818d79b77ea5181f42eae0bd9","turn_id":"turn-81c3c4a370e955147b83ee9969fa0757","saga_id":"turn-81c3c4a370e955147b83ee9969fa0757","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"thinking"},"launcher":"python","place":"1fc5a761bd028ef5de3f67f8b45e7c72","started_at":1798250043.4798148,"session_id":"thinking","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}	{"text":"count-python ran thinking","code":null,"continuation":""}	\N	1798250043.4798148	1798250043.5008755
run-635f991bc243eb73d44b9cf9a439d3a5	conv-9346a5aa25acca15e1d540f979a9a02c	turn-2da6c903de20c5a1369c7244fbf2d1a1	turn-2da6c903de20c5a1369c7244fbf2d1a1	python	{"id":"run-635f991bc243eb73d44b9cf9a439d3a5","conversation_id":"conv-9346a5aa25acca15e1d540f979a9a02c","turn_id":"turn-2da6c903de20c5a1369c7244fbf2d1a1","saga_id":"turn-2da6c903de20c5a1369c7244fbf2d1a1","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"upsert","arguments":{"label":"idempotent","until":"upgraded"},"launcher":"python","place":"1fc5a761bd028ef5de3f67f8b45e7c72","started_at":1798250043.5113175,"session_id":"idempotent","plain":false,"links":[],"continuation":null,"idempotent":true,"compensated_by":null,"outcome":null,"finished_at":null}	\N	\N	1798250043.5113175	\N
run-ffb209a3a2122b67c3a35e807dd840b0	conv-08d99c7fd82e84b87c7a6b2e67a3ead2	turn-c6489e191841f41467837142cfa17eee	turn-c6489e191841f41467837142cfa17eee	python	{"id":"run-ffb209a3a2122b67c3a35e807dd840b0","conversation_id":"conv-08d99c7fd82e84b87c7a6b2e67a3ead2","turn_id":"turn-c6489e191841f41467837142cfa17eee","saga_id":"turn-c6489e191841f41467837142cfa17eee","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"unknown","until":"upgraded"},"launcher":"python","place":"1fc5a761bd028ef5de3f67f8b45e7c72","started_at":1798250043.5394294,"session_id":"unknown","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}	\N	\N	1798250043.5394294	\N
\.
COPY public.shares (digest, conversation_id, expires_at) FROM stdin;
\.
COPY public.sign_ins (digest, subject, sealed, expires_at, renewing_until) FROM stdin;
\.
COPY public.token_usage (day, subject, slot, input_tokens, output_tokens) FROM stdin;
2026-12-26	customer-1	3	57	5
2026-12-26	customer-1	8	87	3
2026-12-26	customer-1	13	70	14
2026-12-26	customer-1	2	244	17
2026-12-26	customer-1	11	70	12
2026-12-26	customer-1	1	93	10
2026-12-26	customer-1	7	89	10
2026-12-26	customer-1	0	131	14
2026-12-26	customer-1	15	180	6
2026-12-26	customer-1	14	185	17
2026-12-26	customer-1	10	169	8
2026-12-26	customer-1	5	68	12
2026-12-26	customer-1	9	87	17
\.
COPY public.turns (id, conversation_id, number, saga_id, status, engine, caller, input, progress, ending, revision, cancel_requested, unseen, listened, branched_off, request_key, fingerprint, remote_url, trace, created_at, finished_at) FROM stdin;
turn-11a38226c350f88e499d643019f76467	conv-4ae3476559737d7cba16610f68ccbde2	1	turn-11a38226c350f88e499d643019f76467	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"My name is Ada.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"echo: My name is Ada.","failure":null,"usage":{"input_tokens":57,"output_tokens":5},"announced":[],"truncated":false}	3325567528377467	f	f	f	f	\N	e29fe6058fd91d71f6cc6ea4bebc20b6eb61e42c1fe74ebd474fba3366cb20c6	\N	\N	1798250040.728611	1798250041.1685655
turn-b68851621aad98bb252bdf733bddd9e4	conv-4ae3476559737d7cba16610f68ccbde2	3	turn-b68851621aad98bb252bdf733bddd9e4	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"Two.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"echo: Two.","failure":null,"usage":{"input_tokens":99,"output_tokens":2},"announced":[],"truncated":false}	2015687134912530	f	f	f	f	\N	f7f38204f6557d06d2a2c4eb1c665b73020c8decb5fe58132c7d36135c64fadf	\N	\N	1798250041.4305482	1798250041.4496822
turn-c152ff36a179d846440a0816bcda3cb2	conv-4ae3476559737d7cba16610f68ccbde2	2	turn-c152ff36a179d846440a0816bcda3cb2	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL count-python {\\"label\\": \\"done\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-37b3a797958c976b4b524706e6c5cc0a","error":null},{"kind":"tool_finished","tool":"count-python","run_id":"run-37b3a797958c976b4b524706e6c5cc0a","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"count-python ran done","failure":null,"usage":{"input_tokens":163,"output_tokens":8},"announced":[],"truncated":false}	4234373832927776	f	f	f	f	\N	860348fcb1710e1e89dc0dee7a0568e8ecf4873514f83cc8f10c5e574072a1d9	\N	\N	1798250041.3369925	1798250041.4013238
turn-11d9412d9791a254945a1605c9253cc0	conv-4ae3476559737d7cba16610f68ccbde2	4	turn-11d9412d9791a254945a1605c9253cc0	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"Three.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"echo: Three.","failure":null,"usage":{"input_tokens":108,"output_tokens":2},"announced":[],"truncated":false}	2017425551808446	f	f	f	f	\N	992901be5bc187c34892eebe16e09e206f3e9deebb57f90d0d3dfe1be385fd53	\N	\N	1798250041.4773552	1798250041.494076
turn-2eebdd6c59f27a0e93860211a96e49e7	conv-fa58d9f83609ed27b1d825bcf7d27dd8	2	turn-2eebdd6c59f27a0e93860211a96e49e7	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"resolutions":[{"wait":{"id":"wait-505613b352c727a8a754c69cc2102d37","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":1798250042.8086898,"task_id":"run-94bcc971483d26794b6c94f070145986","tool":"wake_me_later","arguments":{"seconds":1,"note":"Soon."},"text":"Soon.","approver_roles":[],"digest":null,"links":[],"run_id":null},"bookmark":{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-94bcc971483d26794b6c94f070145986","call":{"id":"call_32cfb677effeccdc","name":"wake_me_later","arguments":"{\\"seconds\\": 1, \\"note\\": \\"Soon.\\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false},"closing":"expired","text":""}],"setup":null,"said":"","kind":"resumption"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"The time has come. Do not ask again; act on your note now: Soon.","failure":null,"usage":{"input_tokens":131,"output_tokens":14},"announced":[],"truncated":false}	794459314648196	f	t	f	f	\N	\N	\N	\N	1798250043.1385622	1798250043.1558187
turn-5c02c352e993388861323e82c17adccd	conv-19ad8ac818d79b77ea5181f42eae0bd9	2	turn-5c02c352e993388861323e82c17adccd	queued	\N	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL count-python {\\"label\\": \\"queued\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	\N	\N	0	f	f	f	f	\N	ce8307a99e3495754a5410c85628939b67ea09f4aa4175015529a1f6f75c65d2	\N	\N	1798250043.4688394	\N
turn-4cc9642efd2a71c4c0593d6dee2dd135	conv-4ae3476559737d7cba16610f68ccbde2	5	turn-4cc9642efd2a71c4c0593d6dee2dd135	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"Four.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"echo: Four.","failure":null,"usage":{"input_tokens":118,"output_tokens":2},"announced":[],"truncated":false}	3961154883475367	f	f	f	f	\N	25fa4a53e9560885d69bf0a0796ac5571bb669bc589e40afacc92891735f59f7	\N	\N	1798250041.5258756	1798250041.5481007
turn-086c4602b99c624c388f2e210ec367c2	conv-1ab3d2b93405aa9dfad8f86ca25ff317	1	turn-086c4602b99c624c388f2e210ec367c2	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL refund {\\"label\\": \\"approval\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"Waiting for approval to run `refund` with `{\\"label\\": \\"approval\\"}`. Someone else with the role manager must decide. (id: wait-a78a18e02a25d898de7fca7320b299b4)","failure":null,"usage":{"input_tokens":62,"output_tokens":6},"announced":[{"id":"wait-a78a18e02a25d898de7fca7320b299b4","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050041.5958695,"task_id":"run-6bdbe1bf2ea8deb4343f704a03a9ab6f","tool":"refund","arguments":{"label":"approval"},"text":"","approver_roles":["manager"],"digest":"e3e2f6b77cf12815bf569790c482591d51c504735e2dd62153e6ac0ce813b0ef","links":[],"run_id":null}],"truncated":false}	1360254360233559	f	f	f	f	\N	193bff5e23b3e7d7ccb310ba938db0fe7ee279c44d4c69e7c5769278243b19b0	\N	\N	1798250041.5761185	1798250041.5962925
turn-2da6c903de20c5a1369c7244fbf2d1a1	conv-9346a5aa25acca15e1d540f979a9a02c	1	turn-2da6c903de20c5a1369c7244fbf2d1a1	running	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL upsert {\\"label\\": \\"idempotent\\", \\"until\\": \\"upgraded\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":{"role":"assistant","content":"","calls":[{"id":"call_9117a0d836c9fed6","name":"upsert","arguments":"{\\"label\\": \\"idempotent\\", \\"until\\": \\"upgraded\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false},"tasks":[{"id":"run-635f991bc243eb73d44b9cf9a439d3a5","call":{"id":"call_9117a0d836c9fed6","name":"upsert","arguments":"{\\"label\\": \\"idempotent\\", \\"until\\": \\"upgraded\\"}"},"origin":"model","stage":"launched","outcome":null,"late":false,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":68,"output_tokens":12},"milestones":[{"kind":"tool_started","tool":"upsert","run_id":"run-635f991bc243eb73d44b9cf9a439d3a5","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	\N	31699903435999	f	f	f	f	\N	a09c4ce42ef8d71d6d07d94eddda60b6f2921203b1373f3fb3abac88df3acf43	\N	\N	1798250043.4879706	\N
turn-70338af5d6d72d1f53096019b201b9c7	conv-dc2bec8f5e122e60590248dacfafee54	1	turn-70338af5d6d72d1f53096019b201b9c7	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL reserve {\\"label\\": \\"saga\\"}\\nCALL refund {\\"label\\": \\"saga\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"reserve","run_id":"run-111d370e52b4021fe37788f4a3426b9e","error":null},{"kind":"tool_finished","tool":"reserve","run_id":"run-111d370e52b4021fe37788f4a3426b9e","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"Waiting for approval to run `refund` with `{\\"label\\": \\"saga\\"}`. Someone else with the role manager must decide. (id: wait-365448854dd9ceddd2017471e30ec5df)","failure":null,"usage":{"input_tokens":69,"output_tokens":10},"announced":[{"id":"wait-365448854dd9ceddd2017471e30ec5df","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050041.7041874,"task_id":"run-249ea2a09ea38e965286931cadca47ad","tool":"refund","arguments":{"label":"saga"},"text":"","approver_roles":["manager"],"digest":"a87d442f3777135a7eab1a77c8b4b8012b94c9e9d416aa2df25a4593eca01c9d","links":[],"run_id":null}],"truncated":false}	462237900089273	f	f	f	f	\N	99ea7bdf19d4dc86726f0031bcfbfe5c37c8ee222dce8768b369ae826487a63b	\N	\N	1798250041.683694	1798250041.71604
turn-84e9a33297717bbe72bc587ea344aab2	conv-1c7d019475cb64633d7c153940b4db32	1	turn-84e9a33297717bbe72bc587ea344aab2	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL clerk {\\"input\\": \\"CALL ask_user {\\\\\\"question\\\\\\": \\\\\\"Which?\\\\\\"}\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"clerk","run_id":"run-4cacf7ab0f7f000bd23ff271a2df1cc6","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"Which?\\n\\n(Your next message is the answer. id: wait-dbbec623b7c60c4fbe31a9a3939a8a8c)","failure":null,"usage":{"input_tokens":89,"output_tokens":20},"announced":[{"id":"wait-dbbec623b7c60c4fbe31a9a3939a8a8c","kind":"question","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050041.662888,"task_id":"run-0f9e29bb1bf79831d465846c688b9227","tool":"ask_user","arguments":{"question":"Which?"},"text":"Which?","approver_roles":[],"digest":null,"links":[],"run_id":null}],"truncated":false}	720558607761233	f	f	f	f	\N	31388e2fae0e3952c14fb02e77e272eb7f2bd8c1fdf3499ebec645ba7a04013a	\N	\N	1798250041.6277685	1798250041.66341
turn-c6489e191841f41467837142cfa17eee	conv-08d99c7fd82e84b87c7a6b2e67a3ead2	1	turn-c6489e191841f41467837142cfa17eee	running	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL count-python {\\"label\\": \\"unknown\\", \\"until\\": \\"upgraded\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":{"role":"assistant","content":"","calls":[{"id":"call_fe1f5e4551c6a99e","name":"count-python","arguments":"{\\"label\\": \\"unknown\\", \\"until\\": \\"upgraded\\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false},"tasks":[{"id":"run-ffb209a3a2122b67c3a35e807dd840b0","call":{"id":"call_fe1f5e4551c6a99e","name":"count-python","arguments":"{\\"label\\": \\"unknown\\", \\"until\\": \\"upgraded\\"}"},"origin":"model","stage":"launched","outcome":null,"late":false,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":68,"output_tokens":11},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-ffb209a3a2122b67c3a35e807dd840b0","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	\N	3173724681654367	f	f	f	f	\N	3a16d9c4fda67eb18c5cd8ba7b2f6f91284565f7fba32d226216537288b33381	\N	\N	1798250043.521179	\N
turn-55087286405159a3709ead5e6193602d	conv-fa58d9f83609ed27b1d825bcf7d27dd8	1	turn-55087286405159a3709ead5e6193602d	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL wake_me_later {\\"seconds\\": 1, \\"note\\": \\"Soon.\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"You will be woken at 2026-12-26T01:54:02+00:00. Answer the user now.","failure":null,"usage":{"input_tokens":155,"output_tokens":18},"announced":[],"truncated":false}	3698615656823640	f	f	f	f	\N	5fefd79201f829c0ab45c94de4f39364ba32c9330941297bb290fce470c866ff	\N	\N	1798250041.7854192	1798250041.8199666
turn-d73594a6a8ccf7cf71f3398f1d74e068	conv-f1907a5b45938de2e78aa0a63631e2e0	1	turn-d73594a6a8ccf7cf71f3398f1d74e068	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"CALL wake_me_later {\\"seconds\\": 788400000.0, \\"note\\": \\"Some day.\\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"You will be woken at 2051-12-20T01:54:01+00:00. Answer the user now.","failure":null,"usage":{"input_tokens":163,"output_tokens":22},"announced":[],"truncated":false}	666719209937288	f	f	f	f	\N	8a419279b7b0ab479cc5bb3c9065743436da8215017b4f27847d7daa46962029	\N	\N	1798250041.7360196	1798250041.7659478
turn-07e99c85f0e0c00e10344a48e2191b75	conv-bc43f2ade672186e77356ec17f45773f	1	turn-07e99c85f0e0c00e10344a48e2191b75	succeeded	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"Try twice. [script-bec812453105]","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	{"result":"echo: Try twice. [script-bec812453105]","failure":null,"usage":{"input_tokens":62,"output_tokens":4},"announced":[],"truncated":false}	2575775067785190	f	f	f	f	\N	b30eadf71c7e4011f5df2d64c9164427b688fbe921e2043124bf7a21a5a0e520	\N	\N	1798250043.2654862	1798250043.3471196
turn-81c3c4a370e955147b83ee9969fa0757	conv-19ad8ac818d79b77ea5181f42eae0bd9	1	turn-81c3c4a370e955147b83ee9969fa0757	running	langgraph	{"subject":"customer-1","roles":["customer"],"sender":null}	{"content":"Think. [script-6af667952397]","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":61,"output_tokens":6},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-1ada9542967b6aa23a93ce68f51e8578","error":null},{"kind":"tool_finished","tool":"count-python","run_id":"run-1ada9542967b6aa23a93ce68f51e8578","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}	\N	469842713613456	f	f	f	f	\N	2f9adf61876f56d7eae3a79646b160f9562ad5412696bf6763fc29edd85d2d2e	\N	\N	1798250043.455797	\N
\.
COPY public.waits (id, conversation_id, turn_id, saga_id, kind, status, deadline, approver_roles, body, bookmark, closed_by, resumed_by, created_at, closed_at) FROM stdin;
wait-a78a18e02a25d898de7fca7320b299b4	conv-1ab3d2b93405aa9dfad8f86ca25ff317	turn-086c4602b99c624c388f2e210ec367c2	turn-086c4602b99c624c388f2e210ec367c2	approval	open	3375050041.5958695	["manager"]	{"id":"wait-a78a18e02a25d898de7fca7320b299b4","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050041.5958695,"task_id":"run-6bdbe1bf2ea8deb4343f704a03a9ab6f","tool":"refund","arguments":{"label":"approval"},"text":"","approver_roles":["manager"],"digest":"e3e2f6b77cf12815bf569790c482591d51c504735e2dd62153e6ac0ce813b0ef","links":[],"run_id":null}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-6bdbe1bf2ea8deb4343f704a03a9ab6f","call":{"id":"call_e4492f355c03e74d","name":"refund","arguments":"{\\"label\\": \\"approval\\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}	\N	\N	1798250041.6018364	\N
wait-dbbec623b7c60c4fbe31a9a3939a8a8c	conv-1c7d019475cb64633d7c153940b4db32	turn-84e9a33297717bbe72bc587ea344aab2	turn-84e9a33297717bbe72bc587ea344aab2	question	open	3375050041.662888	[]	{"id":"wait-dbbec623b7c60c4fbe31a9a3939a8a8c","kind":"question","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050041.662888,"task_id":"run-0f9e29bb1bf79831d465846c688b9227","tool":"ask_user","arguments":{"question":"Which?"},"text":"Which?","approver_roles":[],"digest":null,"links":[],"run_id":null}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-4cacf7ab0f7f000bd23ff271a2df1cc6","call":{"id":"call_f9d5a003d6d04132","name":"clerk","arguments":"{\\"input\\": \\"CALL ask_user {\\\\\\"question\\\\\\": \\\\\\"Which?\\\\\\"}\\"}"},"origin":"model","stage":"delegated","outcome":null,"late":true,"word":null,"agent":"clerk","goal":"CALL ask_user {\\"question\\": \\"Which?\\"}","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]},{"id":"run-4cacf7ab0f7f000bd23ff271a2df1cc6","agent":"clerk","steps_left":null,"reply":null,"tasks":[{"id":"run-0f9e29bb1bf79831d465846c688b9227","call":{"id":"call_e970d8744d87cb6d","name":"ask_user","arguments":"{\\"question\\": \\"Which?\\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}	\N	\N	1798250041.6669745	\N
wait-365448854dd9ceddd2017471e30ec5df	conv-dc2bec8f5e122e60590248dacfafee54	turn-70338af5d6d72d1f53096019b201b9c7	turn-70338af5d6d72d1f53096019b201b9c7	approval	open	3375050041.7041874	["manager"]	{"id":"wait-365448854dd9ceddd2017471e30ec5df","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050041.7041874,"task_id":"run-249ea2a09ea38e965286931cadca47ad","tool":"refund","arguments":{"label":"saga"},"text":"","approver_roles":["manager"],"digest":"a87d442f3777135a7eab1a77c8b4b8012b94c9e9d416aa2df25a4593eca01c9d","links":[],"run_id":null}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-249ea2a09ea38e965286931cadca47ad","call":{"id":"call_a931525aa33f9ded","name":"refund","arguments":"{\\"label\\": \\"saga\\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}	\N	\N	1798250041.7197611	\N
wait-ef8ac0f2b740d09e173a89524dc5298b	conv-f1907a5b45938de2e78aa0a63631e2e0	turn-d73594a6a8ccf7cf71f3398f1d74e068	turn-d73594a6a8ccf7cf71f3398f1d74e068	wake	open	2586650041.7549424	[]	{"id":"wait-ef8ac0f2b740d09e173a89524dc5298b","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":2586650041.7549424,"task_id":"run-9f6f1bfdc806071a1cf109fc678ccc05","tool":"wake_me_later","arguments":{"seconds":788400000.0,"note":"Some day."},"text":"Some day.","approver_roles":[],"digest":null,"links":[],"run_id":null}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-9f6f1bfdc806071a1cf109fc678ccc05","call":{"id":"call_a7db0c155651cec8","name":"wake_me_later","arguments":"{\\"seconds\\": 788400000.0, \\"note\\": \\"Some day.\\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}	\N	\N	1798250041.7686815	\N
wait-505613b352c727a8a754c69cc2102d37	conv-fa58d9f83609ed27b1d825bcf7d27dd8	turn-55087286405159a3709ead5e6193602d	turn-55087286405159a3709ead5e6193602d	wake	expired	1798250042.8086898	[]	{"id":"wait-505613b352c727a8a754c69cc2102d37","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":1798250042.8086898,"task_id":"run-94bcc971483d26794b6c94f070145986","tool":"wake_me_later","arguments":{"seconds":1,"note":"Soon."},"text":"Soon.","approver_roles":[],"digest":null,"links":[],"run_id":null}	{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-94bcc971483d26794b6c94f070145986","call":{"id":"call_32cfb677effeccdc","name":"wake_me_later","arguments":"{\\"seconds\\": 1, \\"note\\": \\"Soon.\\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}	\N	turn-2eebdd6c59f27a0e93860211a96e49e7	1798250041.8240545	1798250043.136646
\.
COPY public.words (run_id, seq, status, body) FROM stdin;
\.
SELECT pg_catalog.setval('public.audit_id_seq', 9, true);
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
