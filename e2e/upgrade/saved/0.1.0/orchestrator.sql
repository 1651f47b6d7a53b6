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
INSERT INTO "audit" VALUES(1,1.79822667322185206413e+09,'link','linked','github','customer-1',NULL,'customer-1',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(2,1.79822667363416862492e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-e69f1f4d5818d22f0060e887d7a2b08d','turn-44b4f619b198d23a0ef73801373e2c79','{"origin": "model", "run_id": "run-33f66bccdd41c01aaf77a20aaf381458", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(3,1.798226674024774313e+09,'gate','approval_needed','refund','customer-1',NULL,NULL,NULL,'conv-eb1316c54af333549acf6ad79dbc89ca','turn-43609a3a2a0937a856bbec8e9868b9dd','{"origin": "model", "run_id": "run-81f07b9233801d246ea634c5ccd785a0", "roles": ["customer"], "approver_roles": ["manager"]}');
INSERT INTO "audit" VALUES(4,1.7982266742071313858e+09,'gate','permitted','clerk','customer-1',NULL,NULL,NULL,'conv-161b4c55270efe7bb17c25dff768fc27','turn-92b7e8b7249e021a0d00ffa3f04e51b7','{"origin": "model", "run_id": "run-8f1582597068158dd8070c77f5e1b0bb", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(5,1.79822667438276767733e+09,'gate','permitted','reserve','customer-1',NULL,NULL,NULL,'conv-f66a9044c5d7463fb6e397b10573501b','turn-a74945ab7700fa8af065fbf8c8e77a16','{"origin": "model", "run_id": "run-ecfa05f58b4d2051a48740b3a0ae775a", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(6,1.79822667438291287425e+09,'gate','approval_needed','refund','customer-1',NULL,NULL,NULL,'conv-f66a9044c5d7463fb6e397b10573501b','turn-a74945ab7700fa8af065fbf8c8e77a16','{"origin": "model", "run_id": "run-8e200adbac99302fe92eccdee55833b8", "roles": ["customer"], "approver_roles": ["manager"]}');
INSERT INTO "audit" VALUES(7,1.79822667654124426837e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-53a7a5c015d0885ad534e59ddd99ab64','turn-dd1db75999a5722d5fa70d8c0214becb','{"origin": "model", "run_id": "run-5c5f8d26c053556e824de4d0b6c36c34", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(8,1.79822667663431406013e+09,'gate','permitted','upsert','customer-1',NULL,NULL,NULL,'conv-6c721ebab89d26fac9f10b41b50a673c','turn-8f85c07ec5e9dd880f87b34bb3a47aa4','{"origin": "model", "run_id": "run-2d13b159a1438de7e853e8e0cc41adbf", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(9,1.79822667670399904257e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-9e0fdf67757948f648fd5600d1b2ad91','turn-ade22bc88ad6a40aaa53db2cc050f390','{"origin": "model", "run_id": "run-14ea7986392060e414cefcdcd9baaeec", "roles": ["customer"], "approved": false, "providers": []}');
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
INSERT INTO "conversations" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','customer-1','resting',0,'open','langgraph',NULL,5,3.37502667382987928384e+09,3.37502667382987928384e+09,'{"summary":"","folded":0,"continuations":{}}',1.79822667327792906763e+09,1.79822667388345599171e+09);
INSERT INTO "conversations" VALUES('conv-eb1316c54af333549acf6ad79dbc89ca','customer-1','approval',0,'open','langgraph',NULL,1,3.37502667393884611137e+09,3.37502667393884611137e+09,'{"summary":"","folded":0,"continuations":{}}',1.79822667393884611129e+09,1.79822667402391576764e+09);
INSERT INTO "conversations" VALUES('conv-161b4c55270efe7bb17c25dff768fc27','customer-1','question',0,'open','langgraph',NULL,1,3.3750266740966615676e+09,3.3750266740966615676e+09,'{"summary":"","folded":0,"continuations":{}}',1.7982266740966613293e+09,1.79822667424662828447e+09);
INSERT INTO "conversations" VALUES('conv-f66a9044c5d7463fb6e397b10573501b','customer-1','saga',0,'open','langgraph',NULL,1,3.37502667430683135976e+09,3.37502667430683135976e+09,'{"summary":"","folded":0,"continuations":{}}',1.7982266743068313599e+09,1.79822667439785575859e+09);
INSERT INTO "conversations" VALUES('conv-a512a577a71293809090f1f0e9764eb6','customer-1','wake-up',0,'open','langgraph',NULL,1,3.37502667444745635991e+09,2.58662667451243829717e+09,'{"summary":"","folded":0,"continuations":{}}',1.79822667444745635991e+09,1.79822667456654715538e+09);
INSERT INTO "conversations" VALUES('conv-2331c5dc4ecf3c4d86c65ad3cf92c618','customer-1','woken',0,'open','langgraph',NULL,2,3.37502667463123035441e+09,3.37502667463123035441e+09,'{"summary":"","folded":0,"continuations":{}}',1.79822667463123035428e+09,1.79822667606404662131e+09);
INSERT INTO "conversations" VALUES('conv-6c759ca7f0d1fda68b73b25ceb86bd0b','customer-1','backed-off',0,'open','langgraph',NULL,1,3.3750266760900292397e+09,3.3750266760900292397e+09,'{"summary":"","folded":0,"continuations":{}}',1.79822667609002923962e+09,1.79822667628051185602e+09);
INSERT INTO "conversations" VALUES('conv-53a7a5c015d0885ad534e59ddd99ab64','customer-1','thinking',0,'open','langgraph','turn-dd1db75999a5722d5fa70d8c0214becb',2,3.37502667645345926276e+09,1.79822670643870115283e+09,'{"summary":"","folded":0,"continuations":{}}',1.79822667643118977551e+09,1.79822667645529246337e+09);
INSERT INTO "conversations" VALUES('conv-6c721ebab89d26fac9f10b41b50a673c','customer-1','idempotent',0,'open','langgraph','turn-8f85c07ec5e9dd880f87b34bb3a47aa4',1,3.37502667648200130453e+09,1.79822670651495075222e+09,'{"summary":"","folded":0,"continuations":{}}',1.79822667648200106623e+09,1.79822667648220467571e+09);
INSERT INTO "conversations" VALUES('conv-9e0fdf67757948f648fd5600d1b2ad91','customer-1','unknown',0,'open','langgraph','turn-ade22bc88ad6a40aaa53db2cc050f390',1,3.37502667667588329312e+09,1.798226706682049036e+09,'{"summary":"","folded":0,"continuations":{}}',1.79822667667588329313e+09,1.79822667667609524728e+09);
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
INSERT INTO "credentials" VALUES('customer-1','github','customer-1','00e2c721bf62.kQzO9GGSbb00+BewYf58Ude2t66gK6keIXDmqxHuiDYATzp2LHsnX8T4O2EtyRTx5O3j4xVvglzyb6ZeniUT6nmxR5ufFtKiAbRPZun3y2NKaIKUR3H//JrROBLUlJ76wU8HPqSBXpkE65suASQ0RorfWlgcayeoAw==',NULL,1503384404196343,NULL,0.0,1.79822667318194437022e+09,1.79822667320590853694e+09);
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
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',0,1,'{"role":"user","content":"My name is Ada.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',1,1,'{"role":"assistant","content":"echo: My name is Ada.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',2,2,'{"role":"user","content":"CALL count-python {\"label\": \"done\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',3,2,'{"role":"assistant","content":"","calls":[{"id":"call_f958d590e594ab28","name":"count-python","arguments":"{\"label\": \"done\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',4,2,'{"role":"tool","content":"count-python ran done","calls":[],"call_id":"call_f958d590e594ab28","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',5,2,'{"role":"assistant","content":"count-python ran done","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',6,3,'{"role":"user","content":"Two.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',7,3,'{"role":"assistant","content":"echo: Two.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',8,4,'{"role":"user","content":"Three.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',9,4,'{"role":"assistant","content":"echo: Three.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',10,5,'{"role":"user","content":"Four.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-e69f1f4d5818d22f0060e887d7a2b08d','',11,5,'{"role":"assistant","content":"echo: Four.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-eb1316c54af333549acf6ad79dbc89ca','',0,1,'{"role":"user","content":"CALL refund {\"label\": \"approval\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-eb1316c54af333549acf6ad79dbc89ca','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_e8fda6844c5a2130","name":"refund","arguments":"{\"label\": \"approval\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-eb1316c54af333549acf6ad79dbc89ca','',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_e8fda6844c5a2130","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-161b4c55270efe7bb17c25dff768fc27','',0,1,'{"role":"user","content":"CALL clerk {\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-161b4c55270efe7bb17c25dff768fc27','run-8f1582597068158dd8070c77f5e1b0bb',0,1,'{"role":"user","content":"CALL ask_user {\"question\": \"Which?\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-161b4c55270efe7bb17c25dff768fc27','run-8f1582597068158dd8070c77f5e1b0bb',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_53aa8f034bf381b4","name":"ask_user","arguments":"{\"question\": \"Which?\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-161b4c55270efe7bb17c25dff768fc27','run-8f1582597068158dd8070c77f5e1b0bb',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_53aa8f034bf381b4","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-161b4c55270efe7bb17c25dff768fc27','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_805842dc59e8ba7b","name":"clerk","arguments":"{\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-161b4c55270efe7bb17c25dff768fc27','',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_805842dc59e8ba7b","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-f66a9044c5d7463fb6e397b10573501b','',0,1,'{"role":"user","content":"CALL reserve {\"label\": \"saga\"}\nCALL refund {\"label\": \"saga\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-f66a9044c5d7463fb6e397b10573501b','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_94aed06e70c151eb","name":"reserve","arguments":"{\"label\": \"saga\"}"},{"id":"call_cfc43b850963e72a","name":"refund","arguments":"{\"label\": \"saga\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-f66a9044c5d7463fb6e397b10573501b','',2,1,'{"role":"tool","content":"count-python ran saga","calls":[],"call_id":"call_94aed06e70c151eb","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-f66a9044c5d7463fb6e397b10573501b','',3,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_cfc43b850963e72a","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-a512a577a71293809090f1f0e9764eb6','',0,1,'{"role":"user","content":"CALL wake_me_later {\"seconds\": 788400000.0, \"note\": \"Some day.\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-a512a577a71293809090f1f0e9764eb6','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_0e1ddaf81cbdcff7","name":"wake_me_later","arguments":"{\"seconds\": 788400000.0, \"note\": \"Some day.\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-a512a577a71293809090f1f0e9764eb6','',2,1,'{"role":"tool","content":"You will be woken at 2051-12-19T19:24:34+00:00. Answer the user now.","calls":[],"call_id":"call_0e1ddaf81cbdcff7","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-a512a577a71293809090f1f0e9764eb6','',3,1,'{"role":"assistant","content":"You will be woken at 2051-12-19T19:24:34+00:00. Answer the user now.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-2331c5dc4ecf3c4d86c65ad3cf92c618','',0,1,'{"role":"user","content":"CALL wake_me_later {\"seconds\": 1, \"note\": \"Soon.\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-2331c5dc4ecf3c4d86c65ad3cf92c618','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_4ee9cab413adfaa6","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-2331c5dc4ecf3c4d86c65ad3cf92c618','',2,1,'{"role":"tool","content":"You will be woken at 2026-12-25T19:24:35+00:00. Answer the user now.","calls":[],"call_id":"call_4ee9cab413adfaa6","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-2331c5dc4ecf3c4d86c65ad3cf92c618','',3,1,'{"role":"assistant","content":"You will be woken at 2026-12-25T19:24:35+00:00. Answer the user now.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-2331c5dc4ecf3c4d86c65ad3cf92c618','',4,2,'{"role":"tool","content":"The time has come. Do not ask again; act on your note now: Soon.","calls":[],"call_id":"call_4ee9cab413adfaa6","late":{"id":"call_4ee9cab413adfaa6","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-2331c5dc4ecf3c4d86c65ad3cf92c618','',5,2,'{"role":"assistant","content":"The time has come. Do not ask again; act on your note now: Soon.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-6c759ca7f0d1fda68b73b25ceb86bd0b','',0,1,'{"role":"user","content":"Try twice. [script-1fb5ee1d2e66]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-6c759ca7f0d1fda68b73b25ceb86bd0b','',1,1,'{"role":"assistant","content":"echo: Try twice. [script-1fb5ee1d2e66]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-53a7a5c015d0885ad534e59ddd99ab64','',0,1,'{"role":"user","content":"Think. [script-76379b0f5b9d]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-53a7a5c015d0885ad534e59ddd99ab64','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_24b52ba54776cba6","name":"count-python","arguments":"{\"label\": \"thinking\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-53a7a5c015d0885ad534e59ddd99ab64','',2,1,'{"role":"tool","content":"count-python ran thinking","calls":[],"call_id":"call_24b52ba54776cba6","late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-6c721ebab89d26fac9f10b41b50a673c','',0,1,'{"role":"user","content":"CALL upsert {\"label\": \"idempotent\", \"until\": \"upgraded\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
INSERT INTO "messages" VALUES('conv-9e0fdf67757948f648fd5600d1b2ad91','',0,1,'{"role":"user","content":"CALL count-python {\"label\": \"unknown\", \"until\": \"upgraded\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[]}');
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
INSERT INTO "runs" VALUES('run-33f66bccdd41c01aaf77a20aaf381458','conv-e69f1f4d5818d22f0060e887d7a2b08d','turn-44b4f619b198d23a0ef73801373e2c79','turn-44b4f619b198d23a0ef73801373e2c79','python','{"id":"run-33f66bccdd41c01aaf77a20aaf381458","conversation_id":"conv-e69f1f4d5818d22f0060e887d7a2b08d","turn_id":"turn-44b4f619b198d23a0ef73801373e2c79","saga_id":"turn-44b4f619b198d23a0ef73801373e2c79","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"done"},"launcher":"python","place":"93e0470ed63b4403dd00a2e1ecbf634b","started_at":1798226673.6114402,"session_id":"resting","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}','{"text":"count-python ran done","code":null,"continuation":""}',NULL,1.79822667361144018175e+09,1.79822667365711903568e+09);
INSERT INTO "runs" VALUES('run-ecfa05f58b4d2051a48740b3a0ae775a','conv-f66a9044c5d7463fb6e397b10573501b','turn-a74945ab7700fa8af065fbf8c8e77a16','turn-a74945ab7700fa8af065fbf8c8e77a16','python','{"id":"run-ecfa05f58b4d2051a48740b3a0ae775a","conversation_id":"conv-f66a9044c5d7463fb6e397b10573501b","turn_id":"turn-a74945ab7700fa8af065fbf8c8e77a16","saga_id":"turn-a74945ab7700fa8af065fbf8c8e77a16","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"reserve","arguments":{"label":"saga"},"launcher":"python","place":"93e0470ed63b4403dd00a2e1ecbf634b","started_at":1798226674.3783264,"session_id":"saga","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":"release","outcome":null,"finished_at":null}','{"text":"count-python ran saga","code":null,"continuation":""}',NULL,1.79822667437832641604e+09,1.79822667439852476121e+09);
INSERT INTO "runs" VALUES('run-5c5f8d26c053556e824de4d0b6c36c34','conv-53a7a5c015d0885ad534e59ddd99ab64','turn-dd1db75999a5722d5fa70d8c0214becb','turn-dd1db75999a5722d5fa70d8c0214becb','python','{"id":"run-5c5f8d26c053556e824de4d0b6c36c34","conversation_id":"conv-53a7a5c015d0885ad534e59ddd99ab64","turn_id":"turn-dd1db75999a5722d5fa70d8c0214becb","saga_id":"turn-dd1db75999a5722d5fa70d8c0214becb","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"thinking"},"launcher":"python","place":"93e0470ed63b4403dd00a2e1ecbf634b","started_at":1798226676.513833,"session_id":"thinking","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}','{"text":"count-python ran thinking","code":null,"continuation":""}',NULL,1.79822667651383304599e+09,1.79822667660467696193e+09);
INSERT INTO "runs" VALUES('run-2d13b159a1438de7e853e8e0cc41adbf','conv-6c721ebab89d26fac9f10b41b50a673c','turn-8f85c07ec5e9dd880f87b34bb3a47aa4','turn-8f85c07ec5e9dd880f87b34bb3a47aa4','python','{"id":"run-2d13b159a1438de7e853e8e0cc41adbf","conversation_id":"conv-6c721ebab89d26fac9f10b41b50a673c","turn_id":"turn-8f85c07ec5e9dd880f87b34bb3a47aa4","saga_id":"turn-8f85c07ec5e9dd880f87b34bb3a47aa4","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"upsert","arguments":{"label":"idempotent","until":"upgraded"},"launcher":"python","place":"93e0470ed63b4403dd00a2e1ecbf634b","started_at":1798226676.6229885,"session_id":"idempotent","plain":false,"links":[],"continuation":null,"idempotent":true,"compensated_by":null,"outcome":null,"finished_at":null}',NULL,NULL,1.79822667662298846247e+09,NULL);
INSERT INTO "runs" VALUES('run-14ea7986392060e414cefcdcd9baaeec','conv-9e0fdf67757948f648fd5600d1b2ad91','turn-ade22bc88ad6a40aaa53db2cc050f390','turn-ade22bc88ad6a40aaa53db2cc050f390','python','{"id":"run-14ea7986392060e414cefcdcd9baaeec","conversation_id":"conv-9e0fdf67757948f648fd5600d1b2ad91","turn_id":"turn-ade22bc88ad6a40aaa53db2cc050f390","saga_id":"turn-ade22bc88ad6a40aaa53db2cc050f390","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"unknown","until":"upgraded"},"launcher":"python","place":"93e0470ed63b4403dd00a2e1ecbf634b","started_at":1798226676.7022166,"session_id":"unknown","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}',NULL,NULL,1.79822667670221662521e+09,NULL);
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
INSERT INTO "token_usage" VALUES('2026-12-25','customer-1',0,1530,145);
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
INSERT INTO "turns" VALUES('turn-20003e6da1c2787ef5207570a75bcb68','conv-e69f1f4d5818d22f0060e887d7a2b08d',1,'turn-20003e6da1c2787ef5207570a75bcb68','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"My name is Ada.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: My name is Ada.","failure":null,"usage":{"input_tokens":57,"output_tokens":5},"announced":[],"truncated":false}',3617676227826904,0,0,0,0,NULL,'e29fe6058fd91d71f6cc6ea4bebc20b6eb61e42c1fe74ebd474fba3366cb20c6',NULL,NULL,1.79822667327889680862e+09,1.79822667342982268337e+09);
INSERT INTO "turns" VALUES('turn-44b4f619b198d23a0ef73801373e2c79','conv-e69f1f4d5818d22f0060e887d7a2b08d',2,'turn-44b4f619b198d23a0ef73801373e2c79','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"done\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-33f66bccdd41c01aaf77a20aaf381458","error":null},{"kind":"tool_finished","tool":"count-python","run_id":"run-33f66bccdd41c01aaf77a20aaf381458","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"count-python ran done","failure":null,"usage":{"input_tokens":163,"output_tokens":8},"announced":[],"truncated":false}',669785966020134,0,0,0,0,NULL,'860348fcb1710e1e89dc0dee7a0568e8ecf4873514f83cc8f10c5e574072a1d9',NULL,NULL,1.79822667352697134019e+09,1.79822667367594695095e+09);
INSERT INTO "turns" VALUES('turn-0fcd64e0c1c70d52486bdc5cc38e5191','conv-e69f1f4d5818d22f0060e887d7a2b08d',3,'turn-0fcd64e0c1c70d52486bdc5cc38e5191','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Two.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Two.","failure":null,"usage":{"input_tokens":99,"output_tokens":2},"announced":[],"truncated":false}',3440483978947817,0,0,0,0,NULL,'f7f38204f6557d06d2a2c4eb1c665b73020c8decb5fe58132c7d36135c64fadf',NULL,NULL,1.79822667371174025534e+09,1.79822667375048327442e+09);
INSERT INTO "turns" VALUES('turn-8da9e1efb2b988f5be97f14cd49b74bf','conv-e69f1f4d5818d22f0060e887d7a2b08d',4,'turn-8da9e1efb2b988f5be97f14cd49b74bf','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Three.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Three.","failure":null,"usage":{"input_tokens":108,"output_tokens":2},"announced":[],"truncated":false}',2389285497702579,0,0,0,0,NULL,'992901be5bc187c34892eebe16e09e206f3e9deebb57f90d0d3dfe1be385fd53',NULL,NULL,1.7982266737732071877e+09,1.79822667380976581579e+09);
INSERT INTO "turns" VALUES('turn-fc722b26a6d81a1a657f0f20cde2aadb','conv-e69f1f4d5818d22f0060e887d7a2b08d',5,'turn-fc722b26a6d81a1a657f0f20cde2aadb','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Four.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Four.","failure":null,"usage":{"input_tokens":118,"output_tokens":2},"announced":[],"truncated":false}',4291665801301980,0,0,0,0,NULL,'25fa4a53e9560885d69bf0a0796ac5571bb669bc589e40afacc92891735f59f7',NULL,NULL,1.79822667382995843884e+09,1.79822667388345599171e+09);
INSERT INTO "turns" VALUES('turn-43609a3a2a0937a856bbec8e9868b9dd','conv-eb1316c54af333549acf6ad79dbc89ca',1,'turn-43609a3a2a0937a856bbec8e9868b9dd','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL refund {\"label\": \"approval\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Waiting for approval to run `refund` with `{\"label\": \"approval\"}`. Someone else with the role manager must decide. (id: wait-f235c46a98ac9285dfefeef6a91e751f)","failure":null,"usage":{"input_tokens":62,"output_tokens":6},"announced":[{"id":"wait-f235c46a98ac9285dfefeef6a91e751f","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375026674.016384,"task_id":"run-81f07b9233801d246ea634c5ccd785a0","tool":"refund","arguments":{"label":"approval"},"text":"","approver_roles":["manager"],"digest":"e3e2f6b77cf12815bf569790c482591d51c504735e2dd62153e6ac0ce813b0ef","links":[],"run_id":null}],"truncated":false}',92295891720550,0,0,0,0,NULL,'193bff5e23b3e7d7ccb310ba938db0fe7ee279c44d4c69e7c5769278243b19b0',NULL,NULL,1.79822667393905949589e+09,1.79822667402391576764e+09);
INSERT INTO "turns" VALUES('turn-92b7e8b7249e021a0d00ffa3f04e51b7','conv-161b4c55270efe7bb17c25dff768fc27',1,'turn-92b7e8b7249e021a0d00ffa3f04e51b7','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL clerk {\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"clerk","run_id":"run-8f1582597068158dd8070c77f5e1b0bb","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Which?\n\n(Your next message is the answer. id: wait-837c8713147cd0a67b8d67e18d6c4b94)","failure":null,"usage":{"input_tokens":89,"output_tokens":20},"announced":[{"id":"wait-837c8713147cd0a67b8d67e18d6c4b94","kind":"question","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375026674.238118,"task_id":"run-a3791f1b827e813ad48d0920179956c9","tool":"ask_user","arguments":{"question":"Which?"},"text":"Which?","approver_roles":[],"digest":null,"links":[],"run_id":null}],"truncated":false}',2848228620722584,0,0,0,0,NULL,'31388e2fae0e3952c14fb02e77e272eb7f2bd8c1fdf3499ebec645ba7a04013a',NULL,NULL,1.79822667409686565405e+09,1.79822667424662828447e+09);
INSERT INTO "turns" VALUES('turn-a74945ab7700fa8af065fbf8c8e77a16','conv-f66a9044c5d7463fb6e397b10573501b',1,'turn-a74945ab7700fa8af065fbf8c8e77a16','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL reserve {\"label\": \"saga\"}\nCALL refund {\"label\": \"saga\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"reserve","run_id":"run-ecfa05f58b4d2051a48740b3a0ae775a","error":null},{"kind":"tool_finished","tool":"reserve","run_id":"run-ecfa05f58b4d2051a48740b3a0ae775a","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Waiting for approval to run `refund` with `{\"label\": \"saga\"}`. Someone else with the role manager must decide. (id: wait-24d7f3bfb7dc4cf2450fa712752a5aa9)","failure":null,"usage":{"input_tokens":69,"output_tokens":10},"announced":[{"id":"wait-24d7f3bfb7dc4cf2450fa712752a5aa9","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375026674.3785114,"task_id":"run-8e200adbac99302fe92eccdee55833b8","tool":"refund","arguments":{"label":"saga"},"text":"","approver_roles":["manager"],"digest":"a87d442f3777135a7eab1a77c8b4b8012b94c9e9d416aa2df25a4593eca01c9d","links":[],"run_id":null}],"truncated":false}',712925823098057,0,0,0,0,NULL,'99ea7bdf19d4dc86726f0031bcfbfe5c37c8ee222dce8768b369ae826487a63b',NULL,NULL,1.79822667430701899527e+09,1.79822667439785575859e+09);
INSERT INTO "turns" VALUES('turn-9df819d99e46b4e739d68aa6f9e5b8dc','conv-a512a577a71293809090f1f0e9764eb6',1,'turn-9df819d99e46b4e739d68aa6f9e5b8dc','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL wake_me_later {\"seconds\": 788400000.0, \"note\": \"Some day.\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"You will be woken at 2051-12-19T19:24:34+00:00. Answer the user now.","failure":null,"usage":{"input_tokens":163,"output_tokens":22},"announced":[],"truncated":false}',1655977391588968,0,0,0,0,NULL,'8a419279b7b0ab479cc5bb3c9065743436da8215017b4f27847d7daa46962029',NULL,NULL,1.79822667444767737387e+09,1.79822667456654715538e+09);
INSERT INTO "turns" VALUES('turn-34f5c58dcbb4165015486562f89104c0','conv-2331c5dc4ecf3c4d86c65ad3cf92c618',1,'turn-34f5c58dcbb4165015486562f89104c0','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL wake_me_later {\"seconds\": 1, \"note\": \"Soon.\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"You will be woken at 2026-12-25T19:24:35+00:00. Answer the user now.","failure":null,"usage":{"input_tokens":155,"output_tokens":18},"announced":[],"truncated":false}',2473394426022718,0,0,0,0,NULL,'5fefd79201f829c0ab45c94de4f39364ba32c9330941297bb290fce470c866ff',NULL,NULL,1.79822667463140797609e+09,1.79822667476260256765e+09);
INSERT INTO "turns" VALUES('turn-b8534f225923a09f5f319d6f5acff23c','conv-2331c5dc4ecf3c4d86c65ad3cf92c618',2,'turn-b8534f225923a09f5f319d6f5acff23c','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"resolutions":[{"wait":{"id":"wait-ff0606564faf8d4405226039909ff20c","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":1798226675.7011096,"task_id":"run-ff268b0dc5a41aa6f135d307a8049ba4","tool":"wake_me_later","arguments":{"seconds":1,"note":"Soon."},"text":"Soon.","approver_roles":[],"digest":null,"links":[],"run_id":null},"bookmark":{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-ff268b0dc5a41aa6f135d307a8049ba4","call":{"id":"call_4ee9cab413adfaa6","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false},"closing":"expired","text":""}],"setup":null,"said":"","kind":"resumption"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"The time has come. Do not ask again; act on your note now: Soon.","failure":null,"usage":{"input_tokens":131,"output_tokens":14},"announced":[],"truncated":false}',1347603206820745,0,1,0,0,NULL,NULL,NULL,NULL,1.79822667602156043053e+09,1.79822667606404662131e+09);
INSERT INTO "turns" VALUES('turn-125cc54d2def5cd053062b4a06d2e5ff','conv-6c759ca7f0d1fda68b73b25ceb86bd0b',1,'turn-125cc54d2def5cd053062b4a06d2e5ff','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Try twice. [script-1fb5ee1d2e66]","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Try twice. [script-1fb5ee1d2e66]","failure":null,"usage":{"input_tokens":62,"output_tokens":4},"announced":[],"truncated":false}',1920814902699202,0,0,0,0,NULL,'36e25cc13e8d0c747b873bf7bc43d33686211866a743a49332a391b146e82702',NULL,NULL,1.79822667609016323096e+09,1.79822667628051185602e+09);
INSERT INTO "turns" VALUES('turn-dd1db75999a5722d5fa70d8c0214becb','conv-53a7a5c015d0885ad534e59ddd99ab64',1,'turn-dd1db75999a5722d5fa70d8c0214becb','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Think. [script-76379b0f5b9d]","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":61,"output_tokens":6},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-5c5f8d26c053556e824de4d0b6c36c34","error":null},{"kind":"tool_finished","tool":"count-python","run_id":"run-5c5f8d26c053556e824de4d0b6c36c34","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,2741152999678356,0,0,0,0,NULL,'10c72d6e1e4cbeef3441c7aa81b9d4527b7fc97bd02e961cb9fbaa611e3ca85b',NULL,NULL,1.79822667643138027187e+09,NULL);
INSERT INTO "turns" VALUES('turn-35c0e7aed4a04f41cd1b10cca5194377','conv-53a7a5c015d0885ad534e59ddd99ab64',2,'turn-35c0e7aed4a04f41cd1b10cca5194377','queued',NULL,'{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"queued\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}',NULL,NULL,0,0,0,0,0,NULL,'ce8307a99e3495754a5410c85628939b67ea09f4aa4175015529a1f6f75c65d2',NULL,NULL,1.79822667645529246337e+09,NULL);
INSERT INTO "turns" VALUES('turn-8f85c07ec5e9dd880f87b34bb3a47aa4','conv-6c721ebab89d26fac9f10b41b50a673c',1,'turn-8f85c07ec5e9dd880f87b34bb3a47aa4','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL upsert {\"label\": \"idempotent\", \"until\": \"upgraded\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":{"role":"assistant","content":"","calls":[{"id":"call_1e7b51e08e96e7ac","name":"upsert","arguments":"{\"label\": \"idempotent\", \"until\": \"upgraded\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]},"tasks":[{"id":"run-2d13b159a1438de7e853e8e0cc41adbf","call":{"id":"call_1e7b51e08e96e7ac","name":"upsert","arguments":"{\"label\": \"idempotent\", \"until\": \"upgraded\"}"},"origin":"model","stage":"launched","outcome":null,"late":false,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":68,"output_tokens":12},"milestones":[{"kind":"tool_started","tool":"upsert","run_id":"run-2d13b159a1438de7e853e8e0cc41adbf","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,127219494600234,0,0,0,0,NULL,'a09c4ce42ef8d71d6d07d94eddda60b6f2921203b1373f3fb3abac88df3acf43',NULL,NULL,1.79822667648220467571e+09,NULL);
INSERT INTO "turns" VALUES('turn-ade22bc88ad6a40aaa53db2cc050f390','conv-9e0fdf67757948f648fd5600d1b2ad91',1,'turn-ade22bc88ad6a40aaa53db2cc050f390','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"unknown\", \"until\": \"upgraded\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":{"role":"assistant","content":"","calls":[{"id":"call_1e6c328776eb2f26","name":"count-python","arguments":"{\"label\": \"unknown\", \"until\": \"upgraded\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[]},"tasks":[{"id":"run-14ea7986392060e414cefcdcd9baaeec","call":{"id":"call_1e6c328776eb2f26","name":"count-python","arguments":"{\"label\": \"unknown\", \"until\": \"upgraded\"}"},"origin":"model","stage":"launched","outcome":null,"late":false,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":68,"output_tokens":11},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-14ea7986392060e414cefcdcd9baaeec","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,291246594016192,0,0,0,0,NULL,'3a16d9c4fda67eb18c5cd8ba7b2f6f91284565f7fba32d226216537288b33381',NULL,NULL,1.79822667667609524728e+09,NULL);
CREATE TABLE waits (
	id TEXT NOT NULL, 
	conversation_id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	saga_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	deadline DOUBLE NOT NULL, 
	body TEXT NOT NULL, 
	bookmark TEXT NOT NULL, 
	closed_by TEXT, 
	resumed_by TEXT, 
	created_at DOUBLE NOT NULL, 
	closed_at DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "waits" VALUES('wait-f235c46a98ac9285dfefeef6a91e751f','conv-eb1316c54af333549acf6ad79dbc89ca','turn-43609a3a2a0937a856bbec8e9868b9dd','turn-43609a3a2a0937a856bbec8e9868b9dd','approval','open',3.37502667401638412471e+09,'{"id":"wait-f235c46a98ac9285dfefeef6a91e751f","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375026674.016384,"task_id":"run-81f07b9233801d246ea634c5ccd785a0","tool":"refund","arguments":{"label":"approval"},"text":"","approver_roles":["manager"],"digest":"e3e2f6b77cf12815bf569790c482591d51c504735e2dd62153e6ac0ce813b0ef","links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-81f07b9233801d246ea634c5ccd785a0","call":{"id":"call_e8fda6844c5a2130","name":"refund","arguments":"{\"label\": \"approval\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79822667403440570829e+09,NULL);
INSERT INTO "waits" VALUES('wait-837c8713147cd0a67b8d67e18d6c4b94','conv-161b4c55270efe7bb17c25dff768fc27','turn-92b7e8b7249e021a0d00ffa3f04e51b7','turn-92b7e8b7249e021a0d00ffa3f04e51b7','question','open',3.37502667423811817163e+09,'{"id":"wait-837c8713147cd0a67b8d67e18d6c4b94","kind":"question","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375026674.238118,"task_id":"run-a3791f1b827e813ad48d0920179956c9","tool":"ask_user","arguments":{"question":"Which?"},"text":"Which?","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-8f1582597068158dd8070c77f5e1b0bb","call":{"id":"call_805842dc59e8ba7b","name":"clerk","arguments":"{\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}"},"origin":"model","stage":"delegated","outcome":null,"late":true,"word":null,"agent":"clerk","goal":"CALL ask_user {\"question\": \"Which?\"}","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]},{"id":"run-8f1582597068158dd8070c77f5e1b0bb","agent":"clerk","steps_left":null,"reply":null,"tasks":[{"id":"run-a3791f1b827e813ad48d0920179956c9","call":{"id":"call_53aa8f034bf381b4","name":"ask_user","arguments":"{\"question\": \"Which?\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.7982266742474763393e+09,NULL);
INSERT INTO "waits" VALUES('wait-24d7f3bfb7dc4cf2450fa712752a5aa9','conv-f66a9044c5d7463fb6e397b10573501b','turn-a74945ab7700fa8af065fbf8c8e77a16','turn-a74945ab7700fa8af065fbf8c8e77a16','approval','open',3.37502667437851142876e+09,'{"id":"wait-24d7f3bfb7dc4cf2450fa712752a5aa9","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375026674.3785114,"task_id":"run-8e200adbac99302fe92eccdee55833b8","tool":"refund","arguments":{"label":"saga"},"text":"","approver_roles":["manager"],"digest":"a87d442f3777135a7eab1a77c8b4b8012b94c9e9d416aa2df25a4593eca01c9d","links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-8e200adbac99302fe92eccdee55833b8","call":{"id":"call_cfc43b850963e72a","name":"refund","arguments":"{\"label\": \"saga\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.7982266744036290646e+09,NULL);
INSERT INTO "waits" VALUES('wait-1aaff10c501d168841378a93c51ce42e','conv-a512a577a71293809090f1f0e9764eb6','turn-9df819d99e46b4e739d68aa6f9e5b8dc','turn-9df819d99e46b4e739d68aa6f9e5b8dc','wake','open',2.58662667451243829717e+09,'{"id":"wait-1aaff10c501d168841378a93c51ce42e","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":2586626674.5124383,"task_id":"run-99a33d5c67084a02c09bb9b921e2eb9b","tool":"wake_me_later","arguments":{"seconds":788400000.0,"note":"Some day."},"text":"Some day.","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-99a33d5c67084a02c09bb9b921e2eb9b","call":{"id":"call_0e1ddaf81cbdcff7","name":"wake_me_later","arguments":"{\"seconds\": 788400000.0, \"note\": \"Some day.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79822667456727528574e+09,NULL);
INSERT INTO "waits" VALUES('wait-ff0606564faf8d4405226039909ff20c','conv-2331c5dc4ecf3c4d86c65ad3cf92c618','turn-34f5c58dcbb4165015486562f89104c0','turn-34f5c58dcbb4165015486562f89104c0','wake','expired',1.79822667570110964778e+09,'{"id":"wait-ff0606564faf8d4405226039909ff20c","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":1798226675.7011096,"task_id":"run-ff268b0dc5a41aa6f135d307a8049ba4","tool":"wake_me_later","arguments":{"seconds":1,"note":"Soon."},"text":"Soon.","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-ff268b0dc5a41aa6f135d307a8049ba4","call":{"id":"call_4ee9cab413adfaa6","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,'turn-b8534f225923a09f5f319d6f5acff23c',1.7982266747697541714e+09,1.79822667601640725134e+09);
CREATE TABLE words (
	run_id TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	status TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, seq), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE INDEX conversations_by_due_at ON conversations (due_at);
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
