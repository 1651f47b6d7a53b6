BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0006');
CREATE TABLE audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at DOUBLE NOT NULL, 
	action TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	name TEXT, 
	subject TEXT NOT NULL, 
	sender TEXT, 
	actor TEXT, 
	actor_sender TEXT, 
	conversation_id TEXT, 
	turn_id TEXT, 
	detail TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1.79825003501192951199e+09,'link','linked','github','customer-1',NULL,'customer-1',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(2,1.79825003513470530512e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-c6a0f7ef0248fe56e3abe75fb698169c','turn-b75d99f536b6384144687a1fa9a470c0','{"origin": "model", "run_id": "run-8634cdf3e5a469038331eaae08ca4c17", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(3,1.79825003527086925503e+09,'gate','approval_needed','refund','customer-1',NULL,NULL,NULL,'conv-0575fe67e78bc03f9b51a406b245da49','turn-2210e3d220c1c04ccda1d6c704ac9fee','{"origin": "model", "run_id": "run-9b8b97b9947d61eea6c244ad6c428cb4", "roles": ["customer"], "approver_roles": ["manager"]}');
INSERT INTO "audit" VALUES(4,1.79825003530319857598e+09,'gate','permitted','clerk','customer-1',NULL,NULL,NULL,'conv-3b8864e5c2c52089d5d98747f0732df1','turn-ec4b7e6099be9fff4ae9a9cf34915b24','{"origin": "model", "run_id": "run-b90b8fedbc53d647f03eedffe37e22c6", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(5,1.79825003534775137905e+09,'gate','permitted','reserve','customer-1',NULL,NULL,NULL,'conv-75f5e681922273aafad39255818244c8','turn-6d83f7814598c1482f46219f9ae535cd','{"origin": "model", "run_id": "run-8fda6536f510419e11ea956e781bda14", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(6,1.79825003534788727763e+09,'gate','approval_needed','refund','customer-1',NULL,NULL,NULL,'conv-75f5e681922273aafad39255818244c8','turn-6d83f7814598c1482f46219f9ae535cd','{"origin": "model", "run_id": "run-c32957a47b7eef2724599da4d66b9af5", "roles": ["customer"], "approver_roles": ["manager"]}');
INSERT INTO "audit" VALUES(7,1.79825003697734785079e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-712b90eefa17d78237bee107dacb0404','turn-d994672ff9f02a7234b586b2fd03d828','{"origin": "model", "run_id": "run-3fccaf684da6154b9cae1c696b0a43ea", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(8,1.79825003699495291707e+09,'gate','permitted','upsert','customer-1',NULL,NULL,NULL,'conv-4f3457ddd0d5081a31ade0fa3eccc2e3','turn-fbfb03cb3e175cde4235f046edd816f2','{"origin": "model", "run_id": "run-f62b692bf6a1e7519f7331ef35c6ae29", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(9,1.79825003702615284916e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-c9b917d874b450f278c99acd03f70127','turn-880d3d55542a99595a29245882ba66f5','{"origin": "model", "run_id": "run-27615f3bf7368de58362545c59e6dffc", "roles": ["customer"], "approved": false, "providers": []}');
CREATE TABLE awaited_links (
	wait_id TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	person TEXT, 
	PRIMARY KEY (wait_id, provider), 
	FOREIGN KEY(wait_id) REFERENCES waits (id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED
);
CREATE TABLE conversations (
	id TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	one_off BOOLEAN NOT NULL, 
	status TEXT NOT NULL, 
	engine TEXT NOT NULL, 
	active_turn TEXT, 
	last_number INTEGER NOT NULL, 
	silence_deadline DOUBLE NOT NULL, 
	due_at DOUBLE, 
	memory TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "conversations" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','customer-1','resting',0,'open','langgraph',NULL,5,3.37505003522373628614e+09,3.37505003522373628614e+09,'{"summary":"","folded":0,"continuations":{}}',1798250035.026,1.79825003524124550817e+09);
INSERT INTO "conversations" VALUES('conv-0575fe67e78bc03f9b51a406b245da49','customer-1','approval',0,'open','langgraph',NULL,1,3.37505003525347232811e+09,3.37505003525347232811e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003525347208981e+09,1.79825003527020788191e+09);
INSERT INTO "conversations" VALUES('conv-3b8864e5c2c52089d5d98747f0732df1','customer-1','question',0,'open','langgraph',NULL,1,3.37505003528188610075e+09,3.37505003528188610075e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003528188586236e+09,1.79825003531140184404e+09);
INSERT INTO "conversations" VALUES('conv-75f5e681922273aafad39255818244c8','customer-1','saga',0,'open','langgraph',NULL,1,3.37505003533311319341e+09,3.37505003533311319341e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003533311319351e+09,1.79825003535308408737e+09);
INSERT INTO "conversations" VALUES('conv-8b0de77f0631f0458b6ae3ed67d065c2','customer-1','wake-up',0,'open','langgraph',NULL,1,3.37505003536351108552e+09,2.58665003537760972976e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003536351132396e+09,1.79825003538392138484e+09);
INSERT INTO "conversations" VALUES('conv-623595bba3a84d52f8da666a2f266307','customer-1','woken',0,'open','langgraph',NULL,2,3.37505003539592838288e+09,3.37505003539592838288e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003539592838289e+09,1.79825003669770240783e+09);
INSERT INTO "conversations" VALUES('conv-4a473b5efde36fd5025f3db423e5a213','customer-1','backed-off',0,'open','langgraph',NULL,1,3.37505003682750701911e+09,3.37505003682750701911e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003682750701903e+09,1.79825003689902281761e+09);
INSERT INTO "conversations" VALUES('conv-712b90eefa17d78237bee107dacb0404','customer-1','thinking',0,'open','langgraph','turn-d994672ff9f02a7234b586b2fd03d828',2,3.37505003697341537482e+09,1.79825006696880507466e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003696677088735e+09,1.79825003697354221347e+09);
INSERT INTO "conversations" VALUES('conv-4f3457ddd0d5081a31ade0fa3eccc2e3','customer-1','idempotent',0,'open','langgraph','turn-fbfb03cb3e175cde4235f046edd816f2',1,3.37505003697923088067e+09,1.7982500669839601516e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003697923088081e+09,1.79825003697958970072e+09);
INSERT INTO "conversations" VALUES('conv-c9b917d874b450f278c99acd03f70127','customer-1','unknown',0,'open','langgraph','turn-880d3d55542a99595a29245882ba66f5',1,3.37505003701517772665e+09,1.79825006701769161228e+09,'{"summary":"","folded":0,"continuations":{}}',1.79825003701517796518e+09,1.79825003701534628865e+09);
CREATE TABLE credentials (
	owner TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	login TEXT, 
	version BIGINT NOT NULL, 
	expires_at DOUBLE, 
	leased_until DOUBLE NOT NULL, 
	linked_at DOUBLE NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	PRIMARY KEY (owner, provider)
);
INSERT INTO "credentials" VALUES('customer-1','github','customer-1','00e2c721bf62.a3bwWBTipl4I/8d2Uh5/JrNzXqx5c9YpK7ALJ0cmwBS3oUgLPRDqSRA1mdSglk9RjRiNmQuaaexaLX8eufMWU/jsuyiL1U/+zqTp0vNbkf6aDDBTjHI6tU1KzjMkis56RR2K8gBnxQht2Uonqj99RFbCu8FPcS9Ugw==',NULL,1141504764195880,NULL,0.0,1.79825003499990916256e+09,1.79825003500798797609e+09);
CREATE TABLE installation (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE item_lists (
	conversation_id TEXT NOT NULL, 
	labels TEXT NOT NULL, 
	stale BOOLEAN NOT NULL, 
	PRIMARY KEY (conversation_id), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE TABLE items (
	conversation_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	part INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	body TEXT, 
	told BOOLEAN NOT NULL, 
	PRIMARY KEY (conversation_id, position, part), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE TABLE link_flows (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	stage TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	poll_at DOUBLE, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE messages (
	conversation_id TEXT NOT NULL, 
	frame TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	turn_number INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (conversation_id, frame, position), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',0,1,'{"role":"user","content":"My name is Ada.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',1,1,'{"role":"assistant","content":"echo: My name is Ada.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',2,2,'{"role":"user","content":"CALL count-python {\"label\": \"done\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',3,2,'{"role":"assistant","content":"","calls":[{"id":"call_0a9051a1ed1a3e79","name":"count-python","arguments":"{\"label\": \"done\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',4,2,'{"role":"tool","content":"count-python ran done","calls":[],"call_id":"call_0a9051a1ed1a3e79","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',5,2,'{"role":"assistant","content":"count-python ran done","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',6,3,'{"role":"user","content":"Two.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',7,3,'{"role":"assistant","content":"echo: Two.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',8,4,'{"role":"user","content":"Three.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',9,4,'{"role":"assistant","content":"echo: Three.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',10,5,'{"role":"user","content":"Four.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c6a0f7ef0248fe56e3abe75fb698169c','',11,5,'{"role":"assistant","content":"echo: Four.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-0575fe67e78bc03f9b51a406b245da49','',0,1,'{"role":"user","content":"CALL refund {\"label\": \"approval\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-0575fe67e78bc03f9b51a406b245da49','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_a0273279858e5902","name":"refund","arguments":"{\"label\": \"approval\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-0575fe67e78bc03f9b51a406b245da49','',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_a0273279858e5902","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-3b8864e5c2c52089d5d98747f0732df1','',0,1,'{"role":"user","content":"CALL clerk {\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-3b8864e5c2c52089d5d98747f0732df1','run-b90b8fedbc53d647f03eedffe37e22c6',0,1,'{"role":"user","content":"CALL ask_user {\"question\": \"Which?\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-3b8864e5c2c52089d5d98747f0732df1','run-b90b8fedbc53d647f03eedffe37e22c6',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_44488882e5ac90fa","name":"ask_user","arguments":"{\"question\": \"Which?\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-3b8864e5c2c52089d5d98747f0732df1','run-b90b8fedbc53d647f03eedffe37e22c6',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_44488882e5ac90fa","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-3b8864e5c2c52089d5d98747f0732df1','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_13c12641393a31e8","name":"clerk","arguments":"{\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-3b8864e5c2c52089d5d98747f0732df1','',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_13c12641393a31e8","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-75f5e681922273aafad39255818244c8','',0,1,'{"role":"user","content":"CALL reserve {\"label\": \"saga\"}\nCALL refund {\"label\": \"saga\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-75f5e681922273aafad39255818244c8','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_b9d0152544f02d83","name":"reserve","arguments":"{\"label\": \"saga\"}"},{"id":"call_1ca9268dc1a36bc0","name":"refund","arguments":"{\"label\": \"saga\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-75f5e681922273aafad39255818244c8','',2,1,'{"role":"tool","content":"count-python ran saga","calls":[],"call_id":"call_b9d0152544f02d83","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-75f5e681922273aafad39255818244c8','',3,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_1ca9268dc1a36bc0","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-8b0de77f0631f0458b6ae3ed67d065c2','',0,1,'{"role":"user","content":"CALL wake_me_later {\"seconds\": 788400000.0, \"note\": \"Some day.\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-8b0de77f0631f0458b6ae3ed67d065c2','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_94cef5fbdd129fac","name":"wake_me_later","arguments":"{\"seconds\": 788400000.0, \"note\": \"Some day.\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-8b0de77f0631f0458b6ae3ed67d065c2','',2,1,'{"role":"tool","content":"You will be woken at 2051-12-20T01:53:55+00:00. Answer the user now.","calls":[],"call_id":"call_94cef5fbdd129fac","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-8b0de77f0631f0458b6ae3ed67d065c2','',3,1,'{"role":"assistant","content":"You will be woken at 2051-12-20T01:53:55+00:00. Answer the user now.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-623595bba3a84d52f8da666a2f266307','',0,1,'{"role":"user","content":"CALL wake_me_later {\"seconds\": 1, \"note\": \"Soon.\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-623595bba3a84d52f8da666a2f266307','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_1bae116ac55b75cb","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-623595bba3a84d52f8da666a2f266307','',2,1,'{"role":"tool","content":"You will be woken at 2026-12-26T01:53:56+00:00. Answer the user now.","calls":[],"call_id":"call_1bae116ac55b75cb","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-623595bba3a84d52f8da666a2f266307','',3,1,'{"role":"assistant","content":"You will be woken at 2026-12-26T01:53:56+00:00. Answer the user now.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-623595bba3a84d52f8da666a2f266307','',4,2,'{"role":"tool","content":"The time has come. Do not ask again; act on your note now: Soon.","calls":[],"call_id":"call_1bae116ac55b75cb","late":{"id":"call_1bae116ac55b75cb","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-623595bba3a84d52f8da666a2f266307','',5,2,'{"role":"assistant","content":"The time has come. Do not ask again; act on your note now: Soon.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-4a473b5efde36fd5025f3db423e5a213','',0,1,'{"role":"user","content":"Try twice. [script-8d8608689021]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-4a473b5efde36fd5025f3db423e5a213','',1,1,'{"role":"assistant","content":"echo: Try twice. [script-8d8608689021]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-712b90eefa17d78237bee107dacb0404','',0,1,'{"role":"user","content":"Think. [script-58f3e19306a5]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-712b90eefa17d78237bee107dacb0404','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_ae08ca5d32d4f13e","name":"count-python","arguments":"{\"label\": \"thinking\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-712b90eefa17d78237bee107dacb0404','',2,1,'{"role":"tool","content":"count-python ran thinking","calls":[],"call_id":"call_ae08ca5d32d4f13e","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-4f3457ddd0d5081a31ade0fa3eccc2e3','',0,1,'{"role":"user","content":"CALL upsert {\"label\": \"idempotent\", \"until\": \"upgraded\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c9b917d874b450f278c99acd03f70127','',0,1,'{"role":"user","content":"CALL count-python {\"label\": \"unknown\", \"until\": \"upgraded\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
CREATE TABLE notifications (
	id TEXT NOT NULL, 
	conversation_id TEXT NOT NULL, 
	unless_listened TEXT, 
	body TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	due_at DOUBLE NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE TABLE remote_answers (
	run_id TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	is_prompt BOOLEAN NOT NULL, 
	message TEXT, 
	claimed_until DOUBLE NOT NULL, 
	PRIMARY KEY (run_id, seq), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE remote_runs (
	run_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	timeout BIGINT NOT NULL, 
	place TEXT, 
	callback_key TEXT, 
	tracked_at DOUBLE NOT NULL, 
	launched_at DOUBLE, 
	heard_at DOUBLE, 
	excused_at DOUBLE, 
	asked_seq BIGINT NOT NULL, 
	next_down_seq BIGINT NOT NULL, 
	concluded BOOLEAN NOT NULL, 
	ended TEXT, 
	stop_at DOUBLE, 
	closed_at DOUBLE, 
	PRIMARY KEY (run_id)
);
CREATE TABLE request_rates (
	pseudonym TEXT NOT NULL, 
	rested_at DOUBLE NOT NULL, 
	PRIMARY KEY (pseudonym)
);
CREATE TABLE response_pieces (
	turn_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (turn_id, position), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
CREATE TABLE responses (
	turn_id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (turn_id), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
CREATE TABLE run_secrets (
	run_id TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	PRIMARY KEY (run_id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	conversation_id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	saga_id TEXT NOT NULL, 
	launcher TEXT NOT NULL, 
	body TEXT NOT NULL, 
	outcome TEXT, 
	bookmark TEXT, 
	started_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "runs" VALUES('run-8634cdf3e5a469038331eaae08ca4c17','conv-c6a0f7ef0248fe56e3abe75fb698169c','turn-b75d99f536b6384144687a1fa9a470c0','turn-b75d99f536b6384144687a1fa9a470c0','python','{"id":"run-8634cdf3e5a469038331eaae08ca4c17","conversation_id":"conv-c6a0f7ef0248fe56e3abe75fb698169c","turn_id":"turn-b75d99f536b6384144687a1fa9a470c0","saga_id":"turn-b75d99f536b6384144687a1fa9a470c0","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"done"},"launcher":"python","place":"7413fcc757bb387132f7d75b1b17a0db","started_at":1798250035.1301854,"session_id":"resting","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}','{"text":"count-python ran done","code":null,"continuation":""}',NULL,1.79825003513018536567e+09,1.79825003514443254471e+09);
INSERT INTO "runs" VALUES('run-8fda6536f510419e11ea956e781bda14','conv-75f5e681922273aafad39255818244c8','turn-6d83f7814598c1482f46219f9ae535cd','turn-6d83f7814598c1482f46219f9ae535cd','python','{"id":"run-8fda6536f510419e11ea956e781bda14","conversation_id":"conv-75f5e681922273aafad39255818244c8","turn_id":"turn-6d83f7814598c1482f46219f9ae535cd","saga_id":"turn-6d83f7814598c1482f46219f9ae535cd","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"reserve","arguments":{"label":"saga"},"launcher":"python","place":"7413fcc757bb387132f7d75b1b17a0db","started_at":1798250035.3465614,"session_id":"saga","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":"release","outcome":null,"finished_at":null}','{"text":"count-python ran saga","code":null,"continuation":""}',NULL,1.79825003534656143195e+09,1.79825003535382485389e+09);
INSERT INTO "runs" VALUES('run-3fccaf684da6154b9cae1c696b0a43ea','conv-712b90eefa17d78237bee107dacb0404','turn-d994672ff9f02a7234b586b2fd03d828','turn-d994672ff9f02a7234b586b2fd03d828','python','{"id":"run-3fccaf684da6154b9cae1c696b0a43ea","conversation_id":"conv-712b90eefa17d78237bee107dacb0404","turn_id":"turn-d994672ff9f02a7234b586b2fd03d828","saga_id":"turn-d994672ff9f02a7234b586b2fd03d828","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"thinking"},"launcher":"python","place":"7413fcc757bb387132f7d75b1b17a0db","started_at":1798250036.9768388,"session_id":"thinking","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}','{"text":"count-python ran thinking","code":null,"continuation":""}',NULL,1.79825003697683882711e+09,1.79825003698816537857e+09);
INSERT INTO "runs" VALUES('run-f62b692bf6a1e7519f7331ef35c6ae29','conv-4f3457ddd0d5081a31ade0fa3eccc2e3','turn-fbfb03cb3e175cde4235f046edd816f2','turn-fbfb03cb3e175cde4235f046edd816f2','python','{"id":"run-f62b692bf6a1e7519f7331ef35c6ae29","conversation_id":"conv-4f3457ddd0d5081a31ade0fa3eccc2e3","turn_id":"turn-fbfb03cb3e175cde4235f046edd816f2","saga_id":"turn-fbfb03cb3e175cde4235f046edd816f2","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"upsert","arguments":{"label":"idempotent","until":"upgraded"},"launcher":"python","place":"7413fcc757bb387132f7d75b1b17a0db","started_at":1798250036.9941308,"session_id":"idempotent","plain":false,"links":[],"continuation":null,"idempotent":true,"compensated_by":null,"outcome":null,"finished_at":null}',NULL,NULL,1.79825003699413084982e+09,NULL);
INSERT INTO "runs" VALUES('run-27615f3bf7368de58362545c59e6dffc','conv-c9b917d874b450f278c99acd03f70127','turn-880d3d55542a99595a29245882ba66f5','turn-880d3d55542a99595a29245882ba66f5','python','{"id":"run-27615f3bf7368de58362545c59e6dffc","conversation_id":"conv-c9b917d874b450f278c99acd03f70127","turn_id":"turn-880d3d55542a99595a29245882ba66f5","saga_id":"turn-880d3d55542a99595a29245882ba66f5","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"unknown","until":"upgraded"},"launcher":"python","place":"7413fcc757bb387132f7d75b1b17a0db","started_at":1798250037.0254703,"session_id":"unknown","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}',NULL,NULL,1.79825003702547025685e+09,NULL);
CREATE TABLE shares (
	digest TEXT NOT NULL, 
	conversation_id TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE TABLE sign_ins (
	digest TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	renewing_until DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE token_usage (
	day TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	slot INTEGER NOT NULL, 
	input_tokens BIGINT NOT NULL, 
	output_tokens BIGINT NOT NULL, 
	PRIMARY KEY (day, subject, slot)
);
INSERT INTO "token_usage" VALUES('2026-12-26','customer-1',0,1530,145);
CREATE TABLE turns (
	id TEXT NOT NULL, 
	conversation_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	saga_id TEXT NOT NULL, 
	status TEXT NOT NULL, 
	engine TEXT, 
	caller TEXT NOT NULL, 
	input TEXT NOT NULL, 
	progress TEXT, 
	ending TEXT, 
	revision BIGINT NOT NULL, 
	cancel_requested BOOLEAN NOT NULL, 
	unseen BOOLEAN NOT NULL, 
	listened BOOLEAN NOT NULL, 
	branched_off BOOLEAN NOT NULL, 
	request_key TEXT, 
	fingerprint TEXT, 
	remote_url TEXT, 
	trace TEXT, 
	created_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "turns" VALUES('turn-f76fbcedc1feede5bf2840eaa9654558','conv-c6a0f7ef0248fe56e3abe75fb698169c',1,'turn-f76fbcedc1feede5bf2840eaa9654558','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"My name is Ada.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: My name is Ada.","failure":null,"usage":{"input_tokens":57,"output_tokens":5},"announced":[],"truncated":false}',2980002060846552,0,0,0,0,NULL,'e29fe6058fd91d71f6cc6ea4bebc20b6eb61e42c1fe74ebd474fba3366cb20c6',NULL,NULL,1.79825003502710938454e+09,1.79825003508591747284e+09);
INSERT INTO "turns" VALUES('turn-b75d99f536b6384144687a1fa9a470c0','conv-c6a0f7ef0248fe56e3abe75fb698169c',2,'turn-b75d99f536b6384144687a1fa9a470c0','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"done\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-8634cdf3e5a469038331eaae08ca4c17","error":null},{"kind":"tool_finished","tool":"count-python","run_id":"run-8634cdf3e5a469038331eaae08ca4c17","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"count-python ran done","failure":null,"usage":{"input_tokens":163,"output_tokens":8},"announced":[],"truncated":false}',1451390764058217,0,0,0,0,NULL,'860348fcb1710e1e89dc0dee7a0568e8ecf4873514f83cc8f10c5e574072a1d9',NULL,NULL,1.79825003511300396917e+09,1.79825003515567493437e+09);
INSERT INTO "turns" VALUES('turn-5632961e9cfb50191037ddb0f3b3d8f3','conv-c6a0f7ef0248fe56e3abe75fb698169c',3,'turn-5632961e9cfb50191037ddb0f3b3d8f3','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Two.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Two.","failure":null,"usage":{"input_tokens":99,"output_tokens":2},"announced":[],"truncated":false}',142735904951865,0,0,0,0,NULL,'f7f38204f6557d06d2a2c4eb1c665b73020c8decb5fe58132c7d36135c64fadf',NULL,NULL,1.79825003516705584521e+09,1.79825003518219184877e+09);
INSERT INTO "turns" VALUES('turn-9ce36479d183095bc8371f11ef23a997','conv-c6a0f7ef0248fe56e3abe75fb698169c',4,'turn-9ce36479d183095bc8371f11ef23a997','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Three.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Three.","failure":null,"usage":{"input_tokens":108,"output_tokens":2},"announced":[],"truncated":false}',1636020114344054,0,0,0,0,NULL,'992901be5bc187c34892eebe16e09e206f3e9deebb57f90d0d3dfe1be385fd53',NULL,NULL,1.79825003519574308399e+09,1.79825003521095442768e+09);
INSERT INTO "turns" VALUES('turn-25148dba1f8435664ddbc42a925f9ab4','conv-c6a0f7ef0248fe56e3abe75fb698169c',5,'turn-25148dba1f8435664ddbc42a925f9ab4','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Four.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Four.","failure":null,"usage":{"input_tokens":118,"output_tokens":2},"announced":[],"truncated":false}',4501128458478454,0,0,0,0,NULL,'25fa4a53e9560885d69bf0a0796ac5571bb669bc589e40afacc92891735f59f7',NULL,NULL,1.79825003522389054297e+09,1.79825003524124550817e+09);
INSERT INTO "turns" VALUES('turn-2210e3d220c1c04ccda1d6c704ac9fee','conv-0575fe67e78bc03f9b51a406b245da49',1,'turn-2210e3d220c1c04ccda1d6c704ac9fee','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL refund {\"label\": \"approval\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Waiting for approval to run `refund` with `{\"label\": \"approval\"}`. Someone else with the role manager must decide. (id: wait-3e6b1dad94a12d12f469558bd064a594)","failure":null,"usage":{"input_tokens":62,"output_tokens":6},"announced":[{"id":"wait-3e6b1dad94a12d12f469558bd064a594","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050035.2693486,"task_id":"run-9b8b97b9947d61eea6c244ad6c428cb4","tool":"refund","arguments":{"label":"approval"},"text":"","approver_roles":["manager"],"digest":"e3e2f6b77cf12815bf569790c482591d51c504735e2dd62153e6ac0ce813b0ef","links":[],"run_id":null}],"truncated":false}',3966438486535725,0,0,0,0,NULL,'193bff5e23b3e7d7ccb310ba938db0fe7ee279c44d4c69e7c5769278243b19b0',NULL,NULL,1.79825003525364637379e+09,1.79825003527020788191e+09);
INSERT INTO "turns" VALUES('turn-ec4b7e6099be9fff4ae9a9cf34915b24','conv-3b8864e5c2c52089d5d98747f0732df1',1,'turn-ec4b7e6099be9fff4ae9a9cf34915b24','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL clerk {\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"clerk","run_id":"run-b90b8fedbc53d647f03eedffe37e22c6","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Which?\n\n(Your next message is the answer. id: wait-8db9807c4d0a11f1eafbf0bd77072133)","failure":null,"usage":{"input_tokens":89,"output_tokens":20},"announced":[{"id":"wait-8db9807c4d0a11f1eafbf0bd77072133","kind":"question","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050035.308904,"task_id":"run-de17a917300449e52b536845a0f9fc0f","tool":"ask_user","arguments":{"question":"Which?"},"text":"Which?","approver_roles":[],"digest":null,"links":[],"run_id":null}],"truncated":false}',3822119837888409,0,0,0,0,NULL,'31388e2fae0e3952c14fb02e77e272eb7f2bd8c1fdf3499ebec645ba7a04013a',NULL,NULL,1.79825003528213214873e+09,1.79825003531140184404e+09);
INSERT INTO "turns" VALUES('turn-6d83f7814598c1482f46219f9ae535cd','conv-75f5e681922273aafad39255818244c8',1,'turn-6d83f7814598c1482f46219f9ae535cd','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL reserve {\"label\": \"saga\"}\nCALL refund {\"label\": \"saga\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"reserve","run_id":"run-8fda6536f510419e11ea956e781bda14","error":null},{"kind":"tool_finished","tool":"reserve","run_id":"run-8fda6536f510419e11ea956e781bda14","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Waiting for approval to run `refund` with `{\"label\": \"saga\"}`. Someone else with the role manager must decide. (id: wait-d342b1be9967b831ca98f791983bd642)","failure":null,"usage":{"input_tokens":69,"output_tokens":10},"announced":[{"id":"wait-d342b1be9967b831ca98f791983bd642","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050035.346776,"task_id":"run-c32957a47b7eef2724599da4d66b9af5","tool":"refund","arguments":{"label":"saga"},"text":"","approver_roles":["manager"],"digest":"a87d442f3777135a7eab1a77c8b4b8012b94c9e9d416aa2df25a4593eca01c9d","links":[],"run_id":null}],"truncated":false}',3757813977537293,0,0,0,0,NULL,'99ea7bdf19d4dc86726f0031bcfbfe5c37c8ee222dce8768b369ae826487a63b',NULL,NULL,1.79825003533335161208e+09,1.79825003535308408737e+09);
INSERT INTO "turns" VALUES('turn-02c206ba20d89b4caabb50c0fc15a46f','conv-8b0de77f0631f0458b6ae3ed67d065c2',1,'turn-02c206ba20d89b4caabb50c0fc15a46f','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL wake_me_later {\"seconds\": 788400000.0, \"note\": \"Some day.\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"You will be woken at 2051-12-20T01:53:55+00:00. Answer the user now.","failure":null,"usage":{"input_tokens":163,"output_tokens":22},"announced":[],"truncated":false}',1136021746673190,0,0,0,0,NULL,'8a419279b7b0ab479cc5bb3c9065743436da8215017b4f27847d7daa46962029',NULL,NULL,1.79825003536366057393e+09,1.79825003538392138484e+09);
INSERT INTO "turns" VALUES('turn-f954599599cd973ab74ea20ceac4840c','conv-623595bba3a84d52f8da666a2f266307',1,'turn-f954599599cd973ab74ea20ceac4840c','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL wake_me_later {\"seconds\": 1, \"note\": \"Soon.\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"You will be woken at 2026-12-26T01:53:56+00:00. Answer the user now.","failure":null,"usage":{"input_tokens":155,"output_tokens":18},"announced":[],"truncated":false}',3157438346331682,0,0,0,0,NULL,'5fefd79201f829c0ab45c94de4f39364ba32c9330941297bb290fce470c866ff',NULL,NULL,1.7982500353961236477e+09,1.79825003542179965966e+09);
INSERT INTO "turns" VALUES('turn-996dc57e1b47e3960c135a328a379f9c','conv-623595bba3a84d52f8da666a2f266307',2,'turn-996dc57e1b47e3960c135a328a379f9c','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"resolutions":[{"wait":{"id":"wait-fb2b41f643a280c61ca8436188d79d04","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":1798250036.4129906,"task_id":"run-a37707da363f5214128e01523c44a2cb","tool":"wake_me_later","arguments":{"seconds":1,"note":"Soon."},"text":"Soon.","approver_roles":[],"digest":null,"links":[],"run_id":null},"bookmark":{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-a37707da363f5214128e01523c44a2cb","call":{"id":"call_1bae116ac55b75cb","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false},"closing":"expired","text":""}],"setup":null,"said":"","kind":"resumption"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"The time has come. Do not ask again; act on your note now: Soon.","failure":null,"usage":{"input_tokens":131,"output_tokens":14},"announced":[],"truncated":false}',1047438715940323,0,1,0,0,NULL,NULL,NULL,NULL,1.79825003668862652781e+09,1.79825003669770240783e+09);
INSERT INTO "turns" VALUES('turn-2c5dc955c2f92c30320e91d6a5046547','conv-4a473b5efde36fd5025f3db423e5a213',1,'turn-2c5dc955c2f92c30320e91d6a5046547','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Try twice. [script-8d8608689021]","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Try twice. [script-8d8608689021]","failure":null,"usage":{"input_tokens":62,"output_tokens":4},"announced":[],"truncated":false}',4156012587880365,0,0,0,0,NULL,'eee01acb9a8c106bbdc7a6b6d1838c96be7f3bbd636d3ac4cdb799ede62876d0',NULL,NULL,1.79825003682764720915e+09,1.79825003689902281761e+09);
INSERT INTO "turns" VALUES('turn-d994672ff9f02a7234b586b2fd03d828','conv-712b90eefa17d78237bee107dacb0404',1,'turn-d994672ff9f02a7234b586b2fd03d828','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Think. [script-58f3e19306a5]","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":61,"output_tokens":6},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-3fccaf684da6154b9cae1c696b0a43ea","error":null},{"kind":"tool_finished","tool":"count-python","run_id":"run-3fccaf684da6154b9cae1c696b0a43ea","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,2113902369248867,0,0,0,0,NULL,'cc9f283ded329b8b4aee34cc1d764980a422e3a0f1f6d459f260404a0aa65c9a',NULL,NULL,1.79825003696692967418e+09,NULL);
INSERT INTO "turns" VALUES('turn-a8895c8fe2d950f4820cd4a0a47ed4ff','conv-712b90eefa17d78237bee107dacb0404',2,'turn-a8895c8fe2d950f4820cd4a0a47ed4ff','queued',NULL,'{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"queued\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}',NULL,NULL,0,0,0,0,0,NULL,'ce8307a99e3495754a5410c85628939b67ea09f4aa4175015529a1f6f75c65d2',NULL,NULL,1.79825003697354221347e+09,NULL);
INSERT INTO "turns" VALUES('turn-fbfb03cb3e175cde4235f046edd816f2','conv-4f3457ddd0d5081a31ade0fa3eccc2e3',1,'turn-fbfb03cb3e175cde4235f046edd816f2','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL upsert {\"label\": \"idempotent\", \"until\": \"upgraded\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":{"role":"assistant","content":"","calls":[{"id":"call_8cbb35d7ef27bdb2","name":"upsert","arguments":"{\"label\": \"idempotent\", \"until\": \"upgraded\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false},"tasks":[{"id":"run-f62b692bf6a1e7519f7331ef35c6ae29","call":{"id":"call_8cbb35d7ef27bdb2","name":"upsert","arguments":"{\"label\": \"idempotent\", \"until\": \"upgraded\"}"},"origin":"model","stage":"launched","outcome":null,"late":false,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":68,"output_tokens":12},"milestones":[{"kind":"tool_started","tool":"upsert","run_id":"run-f62b692bf6a1e7519f7331ef35c6ae29","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,2827723417241102,0,0,0,0,NULL,'a09c4ce42ef8d71d6d07d94eddda60b6f2921203b1373f3fb3abac88df3acf43',NULL,NULL,1.79825003697958970072e+09,NULL);
INSERT INTO "turns" VALUES('turn-880d3d55542a99595a29245882ba66f5','conv-c9b917d874b450f278c99acd03f70127',1,'turn-880d3d55542a99595a29245882ba66f5','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"unknown\", \"until\": \"upgraded\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":{"role":"assistant","content":"","calls":[{"id":"call_85eb006d9f394b7a","name":"count-python","arguments":"{\"label\": \"unknown\", \"until\": \"upgraded\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false},"tasks":[{"id":"run-27615f3bf7368de58362545c59e6dffc","call":{"id":"call_85eb006d9f394b7a","name":"count-python","arguments":"{\"label\": \"unknown\", \"until\": \"upgraded\"}"},"origin":"model","stage":"launched","outcome":null,"late":false,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":68,"output_tokens":11},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-27615f3bf7368de58362545c59e6dffc","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,526533798891209,0,0,0,0,NULL,'3a16d9c4fda67eb18c5cd8ba7b2f6f91284565f7fba32d226216537288b33381',NULL,NULL,1.79825003701534628865e+09,NULL);
CREATE TABLE waits (
	id TEXT NOT NULL, 
	conversation_id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	saga_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	deadline DOUBLE NOT NULL, 
	approver_roles TEXT, 
	body TEXT NOT NULL, 
	bookmark TEXT NOT NULL, 
	closed_by TEXT, 
	resumed_by TEXT, 
	created_at DOUBLE NOT NULL, 
	closed_at DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "waits" VALUES('wait-3e6b1dad94a12d12f469558bd064a594','conv-0575fe67e78bc03f9b51a406b245da49','turn-2210e3d220c1c04ccda1d6c704ac9fee','turn-2210e3d220c1c04ccda1d6c704ac9fee','approval','open',3.37505003526934862145e+09,'["manager"]','{"id":"wait-3e6b1dad94a12d12f469558bd064a594","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050035.2693486,"task_id":"run-9b8b97b9947d61eea6c244ad6c428cb4","tool":"refund","arguments":{"label":"approval"},"text":"","approver_roles":["manager"],"digest":"e3e2f6b77cf12815bf569790c482591d51c504735e2dd62153e6ac0ce813b0ef","links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-9b8b97b9947d61eea6c244ad6c428cb4","call":{"id":"call_a0273279858e5902","name":"refund","arguments":"{\"label\": \"approval\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79825003527110648159e+09,NULL);
INSERT INTO "waits" VALUES('wait-8db9807c4d0a11f1eafbf0bd77072133','conv-3b8864e5c2c52089d5d98747f0732df1','turn-ec4b7e6099be9fff4ae9a9cf34915b24','turn-ec4b7e6099be9fff4ae9a9cf34915b24','question','open',3.37505003530890417104e+09,'[]','{"id":"wait-8db9807c4d0a11f1eafbf0bd77072133","kind":"question","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050035.308904,"task_id":"run-de17a917300449e52b536845a0f9fc0f","tool":"ask_user","arguments":{"question":"Which?"},"text":"Which?","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-b90b8fedbc53d647f03eedffe37e22c6","call":{"id":"call_13c12641393a31e8","name":"clerk","arguments":"{\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}"},"origin":"model","stage":"delegated","outcome":null,"late":true,"word":null,"agent":"clerk","goal":"CALL ask_user {\"question\": \"Which?\"}","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]},{"id":"run-b90b8fedbc53d647f03eedffe37e22c6","agent":"clerk","steps_left":null,"reply":null,"tasks":[{"id":"run-de17a917300449e52b536845a0f9fc0f","call":{"id":"call_44488882e5ac90fa","name":"ask_user","arguments":"{\"question\": \"Which?\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79825003531251525882e+09,NULL);
INSERT INTO "waits" VALUES('wait-d342b1be9967b831ca98f791983bd642','conv-75f5e681922273aafad39255818244c8','turn-6d83f7814598c1482f46219f9ae535cd','turn-6d83f7814598c1482f46219f9ae535cd','approval','open',3.37505003534677600865e+09,'["manager"]','{"id":"wait-d342b1be9967b831ca98f791983bd642","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375050035.346776,"task_id":"run-c32957a47b7eef2724599da4d66b9af5","tool":"refund","arguments":{"label":"saga"},"text":"","approver_roles":["manager"],"digest":"a87d442f3777135a7eab1a77c8b4b8012b94c9e9d416aa2df25a4593eca01c9d","links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-c32957a47b7eef2724599da4d66b9af5","call":{"id":"call_1ca9268dc1a36bc0","name":"refund","arguments":"{\"label\": \"saga\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79825003535391044614e+09,NULL);
INSERT INTO "waits" VALUES('wait-2172de198738a20939a274e0bc8d3295','conv-8b0de77f0631f0458b6ae3ed67d065c2','turn-02c206ba20d89b4caabb50c0fc15a46f','turn-02c206ba20d89b4caabb50c0fc15a46f','wake','open',2.58665003537760972976e+09,'[]','{"id":"wait-2172de198738a20939a274e0bc8d3295","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":2586650035.3776097,"task_id":"run-610d5b8fb78c615496c383122c110c74","tool":"wake_me_later","arguments":{"seconds":788400000.0,"note":"Some day."},"text":"Some day.","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-610d5b8fb78c615496c383122c110c74","call":{"id":"call_94cef5fbdd129fac","name":"wake_me_later","arguments":"{\"seconds\": 788400000.0, \"note\": \"Some day.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79825003538490843773e+09,NULL);
INSERT INTO "waits" VALUES('wait-fb2b41f643a280c61ca8436188d79d04','conv-623595bba3a84d52f8da666a2f266307','turn-f954599599cd973ab74ea20ceac4840c','turn-f954599599cd973ab74ea20ceac4840c','wake','expired',1.79825003641299057009e+09,'[]','{"id":"wait-fb2b41f643a280c61ca8436188d79d04","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":1798250036.4129906,"task_id":"run-a37707da363f5214128e01523c44a2cb","tool":"wake_me_later","arguments":{"seconds":1,"note":"Soon."},"text":"Soon.","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-a37707da363f5214128e01523c44a2cb","call":{"id":"call_1bae116ac55b75cb","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,'turn-996dc57e1b47e3960c135a328a379f9c',1.79825003542237281794e+09,1.79825003668747377392e+09);
CREATE TABLE words (
	run_id TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	status TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, seq), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE INDEX conversations_by_due_at ON conversations (due_at);
CREATE INDEX conversations_in_order ON conversations (created_at, id);
CREATE INDEX conversations_of_subject ON conversations (subject, created_at, id);
CREATE UNIQUE INDEX conversations_by_session ON conversations (subject, session_id);
CREATE INDEX notifications_by_conversation ON notifications (conversation_id);
CREATE INDEX notifications_by_due_at ON notifications (due_at);
CREATE INDEX runs_by_saga ON runs (conversation_id, saga_id);
CREATE INDEX runs_unfinished ON runs (finished_at, launcher);
CREATE INDEX turns_by_fingerprint ON turns (fingerprint, created_at);
CREATE UNIQUE INDEX turns_by_request_key ON turns (request_key);
CREATE INDEX turns_by_status ON turns (conversation_id, status, number);
CREATE UNIQUE INDEX turns_in_order ON turns (conversation_id, number);
CREATE INDEX turns_unseen ON turns (conversation_id, unseen);
CREATE INDEX waits_by_conversation ON waits (conversation_id, status);
CREATE INDEX waits_by_kind ON waits (status, kind);
CREATE INDEX remote_runs_by_closed_at ON remote_runs (closed_at);
CREATE INDEX sign_ins_by_expiry ON sign_ins (expires_at);
CREATE INDEX shares_by_conversation ON shares (conversation_id);
CREATE INDEX credentials_by_subject ON credentials (subject);
CREATE INDEX link_flows_by_owner ON link_flows (owner, provider);
CREATE INDEX link_flows_by_poll_at ON link_flows (poll_at);
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX audit_by_subject ON audit (subject, id);
CREATE INDEX audit_by_actor ON audit (actor, id);
CREATE INDEX audit_by_conversation ON audit (conversation_id, id);
CREATE UNIQUE INDEX items_by_id ON items (conversation_id, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',9);
COMMIT;
