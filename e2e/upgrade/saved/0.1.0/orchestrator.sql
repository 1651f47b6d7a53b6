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
INSERT INTO "audit" VALUES(1,1.79823423152404260633e+09,'link','linked','github','customer-1',NULL,'customer-1',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(2,1.79823423159510421753e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-c39e7e637e9399406da83605b174a142','turn-df5f0bb2d41f5269617cf82fd591279a','{"origin": "model", "run_id": "run-4733d312c425197f2079cd312cfa1718", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(3,1.79823423171054196361e+09,'gate','approval_needed','refund','customer-1',NULL,NULL,NULL,'conv-52d0dda54e5b3b806a8ac41631ba0332','turn-0e1472b45d6ecbcfedf857c3f7849c9c','{"origin": "model", "run_id": "run-a75cdc1953c974eca325e50d26f8942e", "roles": ["customer"], "approver_roles": ["manager"]}');
INSERT INTO "audit" VALUES(4,1.79823423174419927601e+09,'gate','permitted','clerk','customer-1',NULL,NULL,NULL,'conv-036b4fb5fe11931f7bfc41da12e85dc2','turn-c7184a79d892f87a060ab94c438986af','{"origin": "model", "run_id": "run-97baea2e8433923b4b6647793d979e46", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(5,1.79823423178824591634e+09,'gate','permitted','reserve','customer-1',NULL,NULL,NULL,'conv-18801b5d181a40936ef466a604e0d01a','turn-800df2be70433127839f19775a917f27','{"origin": "model", "run_id": "run-678a21b5f33d4f6abb9dc68951a6b10c", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(6,1.79823423178839850427e+09,'gate','approval_needed','refund','customer-1',NULL,NULL,NULL,'conv-18801b5d181a40936ef466a604e0d01a','turn-800df2be70433127839f19775a917f27','{"origin": "model", "run_id": "run-f30b7b1e6e5fe378887416ba4ac1e337", "roles": ["customer"], "approver_roles": ["manager"]}');
INSERT INTO "audit" VALUES(7,1.79823423338275146477e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-221b8b8882e8beb40315f91a6e3d8bf6','turn-ff0ca41c9bf2a343f28808b184a14d0b','{"origin": "model", "run_id": "run-c22828d55bd5ad797b658693ce0a8e6e", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(8,1.79823423339832735067e+09,'gate','permitted','upsert','customer-1',NULL,NULL,NULL,'conv-f4eed2d6327249c97a9674495d299c39','turn-825170d4079a81d71afd0b2f7082b596','{"origin": "model", "run_id": "run-148995bf513a99248e1501ad56b9ba31", "roles": ["customer"], "approved": false, "providers": []}');
INSERT INTO "audit" VALUES(9,1.79823423342439746861e+09,'gate','permitted','count-python','customer-1',NULL,NULL,NULL,'conv-686307dd4152a5cfd1cd329ab185f97e','turn-d9b9e372d446dc558b61f39451e0287d','{"origin": "model", "run_id": "run-22b74cdaddd45a063bbcc6128f78bbe1", "roles": ["customer"], "approved": false, "providers": []}');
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
INSERT INTO "conversations" VALUES('conv-c39e7e637e9399406da83605b174a142','customer-1','resting',0,'open','langgraph',NULL,5,3.37503423166761493687e+09,3.37503423166761493687e+09,'{"summary":"","folded":0,"continuations":{}}',1.79823423153687930102e+09,1.79823423168463325493e+09);
INSERT INTO "conversations" VALUES('conv-52d0dda54e5b3b806a8ac41631ba0332','customer-1','approval',0,'open','langgraph',NULL,1,3.37503423169506645211e+09,3.37503423169506645211e+09,'{"summary":"","folded":0,"continuations":{}}',1.79823423169506645203e+09,1.79823423170971226697e+09);
INSERT INTO "conversations" VALUES('conv-036b4fb5fe11931f7bfc41da12e85dc2','customer-1','question',0,'open','langgraph',NULL,1,3.37503423172110700615e+09,3.37503423172110700615e+09,'{"summary":"","folded":0,"continuations":{}}',1.79823423172110700603e+09,1.79823423174976468079e+09);
INSERT INTO "conversations" VALUES('conv-18801b5d181a40936ef466a604e0d01a','customer-1','saga',0,'open','langgraph',NULL,1,3.37503423177504158019e+09,3.37503423177504158019e+09,'{"summary":"","folded":0,"continuations":{}}',1.7982342317750415802e+09,1.79823423179231953617e+09);
INSERT INTO "conversations" VALUES('conv-955854ed399ca0fcfa051f0aaf618a4c','customer-1','wake-up',0,'open','langgraph',NULL,1,3.37503423180126285556e+09,2.58663423181351852415e+09,'{"summary":"","folded":0,"continuations":{}}',1.79823423180126285556e+09,1.7982342318184547425e+09);
INSERT INTO "conversations" VALUES('conv-d39bcd2f8ea790a4c8e91a0b37a5a146','customer-1','woken',0,'open','langgraph',NULL,2,3.37503423182743930806e+09,3.37503423182743930806e+09,'{"summary":"","folded":0,"continuations":{}}',1.79823423182743954659e+09,1.79823423316326189039e+09);
INSERT INTO "conversations" VALUES('conv-1f85d23e9a3c9f20e60c66c1e1d08373','customer-1','backed-off',0,'open','langgraph',NULL,1,3.37503423322478294382e+09,3.37503423322478294382e+09,'{"summary":"","folded":0,"continuations":{}}',1.7982342332247827053e+09,1798234233.29538);
INSERT INTO "conversations" VALUES('conv-221b8b8882e8beb40315f91a6e3d8bf6','customer-1','thinking',0,'open','langgraph','turn-ff0ca41c9bf2a343f28808b184a14d0b',2,3.37503423337257194513e+09,1.79823426337051105496e+09,'{"summary":"","folded":0,"continuations":{}}',1.79823423336495018002e+09,1.79823423337269687654e+09);
INSERT INTO "conversations" VALUES('conv-f4eed2d6327249c97a9674495d299c39','customer-1','idempotent',0,'open','langgraph','turn-825170d4079a81d71afd0b2f7082b596',1,3.37503423338420772558e+09,1.79823426338704419136e+09,'{"summary":"","folded":0,"continuations":{}}',1.79823423338420796389e+09,1.79823423338436508183e+09);
INSERT INTO "conversations" VALUES('conv-686307dd4152a5cfd1cd329ab185f97e','customer-1','unknown',0,'open','langgraph','turn-d9b9e372d446dc558b61f39451e0287d',1,3.37503423341489028927e+09,1.79823426341666507723e+09,'{"summary":"","folded":0,"continuations":{}}',1798234233.41489,1.79823423341500306126e+09);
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
INSERT INTO "credentials" VALUES('customer-1','github','customer-1','00e2c721bf62.ZUVyzUNlhn9Uyo/ssIJSCTXAKTtxxHDicMjJjHISyXYubXuIeYHLDkjPTxd+VZ5Sgpo9C8ab686VXwGt0qBmXXpfSE/WCPY0GlW9m49gdDMy7ttVcdWz61aIFdXbXl1xxSga6P0k+vDgpNmI7gBaGQbVLXbio3NlYw==',NULL,4199222044056176,NULL,0.0,1.79823423150610160825e+09,1.79823423152036666874e+09);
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
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',0,1,'{"role":"user","content":"My name is Ada.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',1,1,'{"role":"assistant","content":"echo: My name is Ada.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',2,2,'{"role":"user","content":"CALL count-python {\"label\": \"done\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',3,2,'{"role":"assistant","content":"","calls":[{"id":"call_a104258f7e019ebd","name":"count-python","arguments":"{\"label\": \"done\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',4,2,'{"role":"tool","content":"count-python ran done","calls":[],"call_id":"call_a104258f7e019ebd","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',5,2,'{"role":"assistant","content":"count-python ran done","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',6,3,'{"role":"user","content":"Two.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',7,3,'{"role":"assistant","content":"echo: Two.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',8,4,'{"role":"user","content":"Three.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',9,4,'{"role":"assistant","content":"echo: Three.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',10,5,'{"role":"user","content":"Four.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-c39e7e637e9399406da83605b174a142','',11,5,'{"role":"assistant","content":"echo: Four.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-52d0dda54e5b3b806a8ac41631ba0332','',0,1,'{"role":"user","content":"CALL refund {\"label\": \"approval\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-52d0dda54e5b3b806a8ac41631ba0332','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_dd0c6c546ff94684","name":"refund","arguments":"{\"label\": \"approval\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-52d0dda54e5b3b806a8ac41631ba0332','',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_dd0c6c546ff94684","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-036b4fb5fe11931f7bfc41da12e85dc2','',0,1,'{"role":"user","content":"CALL clerk {\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-036b4fb5fe11931f7bfc41da12e85dc2','run-97baea2e8433923b4b6647793d979e46',0,1,'{"role":"user","content":"CALL ask_user {\"question\": \"Which?\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-036b4fb5fe11931f7bfc41da12e85dc2','run-97baea2e8433923b4b6647793d979e46',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_ce1212417f9f471f","name":"ask_user","arguments":"{\"question\": \"Which?\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-036b4fb5fe11931f7bfc41da12e85dc2','run-97baea2e8433923b4b6647793d979e46',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_ce1212417f9f471f","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-036b4fb5fe11931f7bfc41da12e85dc2','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_daa757f8be9c1713","name":"clerk","arguments":"{\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-036b4fb5fe11931f7bfc41da12e85dc2','',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_daa757f8be9c1713","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-18801b5d181a40936ef466a604e0d01a','',0,1,'{"role":"user","content":"CALL reserve {\"label\": \"saga\"}\nCALL refund {\"label\": \"saga\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-18801b5d181a40936ef466a604e0d01a','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_1be6d0fb3a0df523","name":"reserve","arguments":"{\"label\": \"saga\"}"},{"id":"call_d97d10ffba96e6d3","name":"refund","arguments":"{\"label\": \"saga\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-18801b5d181a40936ef466a604e0d01a','',2,1,'{"role":"tool","content":"count-python ran saga","calls":[],"call_id":"call_1be6d0fb3a0df523","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-18801b5d181a40936ef466a604e0d01a','',3,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_d97d10ffba96e6d3","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-955854ed399ca0fcfa051f0aaf618a4c','',0,1,'{"role":"user","content":"CALL wake_me_later {\"seconds\": 788400000.0, \"note\": \"Some day.\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-955854ed399ca0fcfa051f0aaf618a4c','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_2997331a4c781fa8","name":"wake_me_later","arguments":"{\"seconds\": 788400000.0, \"note\": \"Some day.\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-955854ed399ca0fcfa051f0aaf618a4c','',2,1,'{"role":"tool","content":"You will be woken at 2051-12-19T21:30:31+00:00. Answer the user now.","calls":[],"call_id":"call_2997331a4c781fa8","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-955854ed399ca0fcfa051f0aaf618a4c','',3,1,'{"role":"assistant","content":"You will be woken at 2051-12-19T21:30:31+00:00. Answer the user now.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-d39bcd2f8ea790a4c8e91a0b37a5a146','',0,1,'{"role":"user","content":"CALL wake_me_later {\"seconds\": 1, \"note\": \"Soon.\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-d39bcd2f8ea790a4c8e91a0b37a5a146','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_ed38eafd14640510","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-d39bcd2f8ea790a4c8e91a0b37a5a146','',2,1,'{"role":"tool","content":"You will be woken at 2026-12-25T21:30:32+00:00. Answer the user now.","calls":[],"call_id":"call_ed38eafd14640510","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-d39bcd2f8ea790a4c8e91a0b37a5a146','',3,1,'{"role":"assistant","content":"You will be woken at 2026-12-25T21:30:32+00:00. Answer the user now.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-d39bcd2f8ea790a4c8e91a0b37a5a146','',4,2,'{"role":"tool","content":"The time has come. Do not ask again; act on your note now: Soon.","calls":[],"call_id":"call_ed38eafd14640510","late":{"id":"call_ed38eafd14640510","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-d39bcd2f8ea790a4c8e91a0b37a5a146','',5,2,'{"role":"assistant","content":"The time has come. Do not ask again; act on your note now: Soon.","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-1f85d23e9a3c9f20e60c66c1e1d08373','',0,1,'{"role":"user","content":"Try twice. [script-9c9e6ea30a3b]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-1f85d23e9a3c9f20e60c66c1e1d08373','',1,1,'{"role":"assistant","content":"echo: Try twice. [script-9c9e6ea30a3b]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-221b8b8882e8beb40315f91a6e3d8bf6','',0,1,'{"role":"user","content":"Think. [script-1eeff8d35d33]","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-221b8b8882e8beb40315f91a6e3d8bf6','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_d61594c701ee2800","name":"count-python","arguments":"{\"label\": \"thinking\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-221b8b8882e8beb40315f91a6e3d8bf6','',2,1,'{"role":"tool","content":"count-python ran thinking","calls":[],"call_id":"call_d61594c701ee2800","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-f4eed2d6327249c97a9674495d299c39','',0,1,'{"role":"user","content":"CALL upsert {\"label\": \"idempotent\", \"until\": \"upgraded\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-686307dd4152a5cfd1cd329ab185f97e','',0,1,'{"role":"user","content":"CALL count-python {\"label\": \"unknown\", \"until\": \"upgraded\"}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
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
INSERT INTO "runs" VALUES('run-4733d312c425197f2079cd312cfa1718','conv-c39e7e637e9399406da83605b174a142','turn-df5f0bb2d41f5269617cf82fd591279a','turn-df5f0bb2d41f5269617cf82fd591279a','python','{"id":"run-4733d312c425197f2079cd312cfa1718","conversation_id":"conv-c39e7e637e9399406da83605b174a142","turn_id":"turn-df5f0bb2d41f5269617cf82fd591279a","saga_id":"turn-df5f0bb2d41f5269617cf82fd591279a","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"done"},"launcher":"python","place":"2ad8dc701a77e4cd345f8fcd59bec801","started_at":1798234231.5928543,"session_id":"resting","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}','{"text":"count-python ran done","code":null,"continuation":""}',NULL,1.79823423159285426136e+09,1.79823423160375428196e+09);
INSERT INTO "runs" VALUES('run-678a21b5f33d4f6abb9dc68951a6b10c','conv-18801b5d181a40936ef466a604e0d01a','turn-800df2be70433127839f19775a917f27','turn-800df2be70433127839f19775a917f27','python','{"id":"run-678a21b5f33d4f6abb9dc68951a6b10c","conversation_id":"conv-18801b5d181a40936ef466a604e0d01a","turn_id":"turn-800df2be70433127839f19775a917f27","saga_id":"turn-800df2be70433127839f19775a917f27","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"reserve","arguments":{"label":"saga"},"launcher":"python","place":"2ad8dc701a77e4cd345f8fcd59bec801","started_at":1798234231.7870228,"session_id":"saga","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":"release","outcome":null,"finished_at":null}','{"text":"count-python ran saga","code":null,"continuation":""}',NULL,1.79823423178702282909e+09,1.79823423179304099084e+09);
INSERT INTO "runs" VALUES('run-c22828d55bd5ad797b658693ce0a8e6e','conv-221b8b8882e8beb40315f91a6e3d8bf6','turn-ff0ca41c9bf2a343f28808b184a14d0b','turn-ff0ca41c9bf2a343f28808b184a14d0b','python','{"id":"run-c22828d55bd5ad797b658693ce0a8e6e","conversation_id":"conv-221b8b8882e8beb40315f91a6e3d8bf6","turn_id":"turn-ff0ca41c9bf2a343f28808b184a14d0b","saga_id":"turn-ff0ca41c9bf2a343f28808b184a14d0b","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"thinking"},"launcher":"python","place":"2ad8dc701a77e4cd345f8fcd59bec801","started_at":1798234233.3793538,"session_id":"thinking","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}','{"text":"count-python ran thinking","code":null,"continuation":""}',NULL,1.79823423337935376165e+09,1.79823423339074635503e+09);
INSERT INTO "runs" VALUES('run-148995bf513a99248e1501ad56b9ba31','conv-f4eed2d6327249c97a9674495d299c39','turn-825170d4079a81d71afd0b2f7082b596','turn-825170d4079a81d71afd0b2f7082b596','python','{"id":"run-148995bf513a99248e1501ad56b9ba31","conversation_id":"conv-f4eed2d6327249c97a9674495d299c39","turn_id":"turn-825170d4079a81d71afd0b2f7082b596","saga_id":"turn-825170d4079a81d71afd0b2f7082b596","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"upsert","arguments":{"label":"idempotent","until":"upgraded"},"launcher":"python","place":"2ad8dc701a77e4cd345f8fcd59bec801","started_at":1798234233.397318,"session_id":"idempotent","plain":false,"links":[],"continuation":null,"idempotent":true,"compensated_by":null,"outcome":null,"finished_at":null}',NULL,NULL,1.79823423339731788632e+09,NULL);
INSERT INTO "runs" VALUES('run-22b74cdaddd45a063bbcc6128f78bbe1','conv-686307dd4152a5cfd1cd329ab185f97e','turn-d9b9e372d446dc558b61f39451e0287d','turn-d9b9e372d446dc558b61f39451e0287d','python','{"id":"run-22b74cdaddd45a063bbcc6128f78bbe1","conversation_id":"conv-686307dd4152a5cfd1cd329ab185f97e","turn_id":"turn-d9b9e372d446dc558b61f39451e0287d","saga_id":"turn-d9b9e372d446dc558b61f39451e0287d","caller":{"subject":"customer-1","roles":["customer"],"sender":null},"name":"count-python","arguments":{"label":"unknown","until":"upgraded"},"launcher":"python","place":"2ad8dc701a77e4cd345f8fcd59bec801","started_at":1798234233.4236546,"session_id":"unknown","plain":false,"links":[],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}',NULL,NULL,1.79823423342365455628e+09,NULL);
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
INSERT INTO "turns" VALUES('turn-d80c845dc0e9ae0ea1e6254d7a50f80d','conv-c39e7e637e9399406da83605b174a142',1,'turn-d80c845dc0e9ae0ea1e6254d7a50f80d','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"My name is Ada.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: My name is Ada.","failure":null,"usage":{"input_tokens":57,"output_tokens":5},"announced":[],"truncated":false}',524561637711008,0,0,0,0,NULL,'e29fe6058fd91d71f6cc6ea4bebc20b6eb61e42c1fe74ebd474fba3366cb20c6',NULL,NULL,1.7982342315375378132e+09,1.798234231566757679e+09);
INSERT INTO "turns" VALUES('turn-df5f0bb2d41f5269617cf82fd591279a','conv-c39e7e637e9399406da83605b174a142',2,'turn-df5f0bb2d41f5269617cf82fd591279a','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"done\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-4733d312c425197f2079cd312cfa1718","error":null},{"kind":"tool_finished","tool":"count-python","run_id":"run-4733d312c425197f2079cd312cfa1718","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"count-python ran done","failure":null,"usage":{"input_tokens":163,"output_tokens":8},"announced":[],"truncated":false}',751526953360312,0,0,0,0,NULL,'860348fcb1710e1e89dc0dee7a0568e8ecf4873514f83cc8f10c5e574072a1d9',NULL,NULL,1.79823423157717680927e+09,1.79823423160985302921e+09);
INSERT INTO "turns" VALUES('turn-8b5885fad362bbd67fa34909863cb295','conv-c39e7e637e9399406da83605b174a142',3,'turn-8b5885fad362bbd67fa34909863cb295','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Two.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Two.","failure":null,"usage":{"input_tokens":99,"output_tokens":2},"announced":[],"truncated":false}',3302899527604863,0,0,0,0,NULL,'f7f38204f6557d06d2a2c4eb1c665b73020c8decb5fe58132c7d36135c64fadf',NULL,NULL,1.79823423162144732474e+09,1.7982342316336863041e+09);
INSERT INTO "turns" VALUES('turn-b3ec9476dcae5494c7c95c3d7602bf20','conv-c39e7e637e9399406da83605b174a142',4,'turn-b3ec9476dcae5494c7c95c3d7602bf20','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Three.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Three.","failure":null,"usage":{"input_tokens":108,"output_tokens":2},"announced":[],"truncated":false}',4331551515284499,0,0,0,0,NULL,'992901be5bc187c34892eebe16e09e206f3e9deebb57f90d0d3dfe1be385fd53',NULL,NULL,1.79823423164497327806e+09,1.79823423165918946271e+09);
INSERT INTO "turns" VALUES('turn-c147e23ec3a97aab31dfcf0593331d01','conv-c39e7e637e9399406da83605b174a142',5,'turn-c147e23ec3a97aab31dfcf0593331d01','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Four.","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Four.","failure":null,"usage":{"input_tokens":118,"output_tokens":2},"announced":[],"truncated":false}',4320412451298740,0,0,0,0,NULL,'25fa4a53e9560885d69bf0a0796ac5571bb669bc589e40afacc92891735f59f7',NULL,NULL,1.79823423166774201392e+09,1.79823423168463325493e+09);
INSERT INTO "turns" VALUES('turn-0e1472b45d6ecbcfedf857c3f7849c9c','conv-52d0dda54e5b3b806a8ac41631ba0332',1,'turn-0e1472b45d6ecbcfedf857c3f7849c9c','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL refund {\"label\": \"approval\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Waiting for approval to run `refund` with `{\"label\": \"approval\"}`. Someone else with the role manager must decide. (id: wait-2b9c15df46965e60321e376a5255cf87)","failure":null,"usage":{"input_tokens":62,"output_tokens":6},"announced":[{"id":"wait-2b9c15df46965e60321e376a5255cf87","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375034231.709139,"task_id":"run-a75cdc1953c974eca325e50d26f8942e","tool":"refund","arguments":{"label":"approval"},"text":"","approver_roles":["manager"],"digest":"e3e2f6b77cf12815bf569790c482591d51c504735e2dd62153e6ac0ce813b0ef","links":[],"run_id":null}],"truncated":false}',549369375830865,0,0,0,0,NULL,'193bff5e23b3e7d7ccb310ba938db0fe7ee279c44d4c69e7c5769278243b19b0',NULL,NULL,1.79823423169527459139e+09,1.79823423170971226697e+09);
INSERT INTO "turns" VALUES('turn-c7184a79d892f87a060ab94c438986af','conv-036b4fb5fe11931f7bfc41da12e85dc2',1,'turn-c7184a79d892f87a060ab94c438986af','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL clerk {\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"clerk","run_id":"run-97baea2e8433923b4b6647793d979e46","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Which?\n\n(Your next message is the answer. id: wait-191b6e1b151998424ffca65db74d7399)","failure":null,"usage":{"input_tokens":89,"output_tokens":20},"announced":[{"id":"wait-191b6e1b151998424ffca65db74d7399","kind":"question","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375034231.7487984,"task_id":"run-eccdd9a8302ef44b3e75141b32e94c3a","tool":"ask_user","arguments":{"question":"Which?"},"text":"Which?","approver_roles":[],"digest":null,"links":[],"run_id":null}],"truncated":false}',2492791621333588,0,0,0,0,NULL,'31388e2fae0e3952c14fb02e77e272eb7f2bd8c1fdf3499ebec645ba7a04013a',NULL,NULL,1.79823423172129607207e+09,1.79823423174976468079e+09);
INSERT INTO "turns" VALUES('turn-800df2be70433127839f19775a917f27','conv-18801b5d181a40936ef466a604e0d01a',1,'turn-800df2be70433127839f19775a917f27','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL reserve {\"label\": \"saga\"}\nCALL refund {\"label\": \"saga\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"reserve","run_id":"run-678a21b5f33d4f6abb9dc68951a6b10c","error":null},{"kind":"tool_finished","tool":"reserve","run_id":"run-678a21b5f33d4f6abb9dc68951a6b10c","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"Waiting for approval to run `refund` with `{\"label\": \"saga\"}`. Someone else with the role manager must decide. (id: wait-e71ab205ba4c2d724b8e3739c00792ea)","failure":null,"usage":{"input_tokens":69,"output_tokens":10},"announced":[{"id":"wait-e71ab205ba4c2d724b8e3739c00792ea","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375034231.7871637,"task_id":"run-f30b7b1e6e5fe378887416ba4ac1e337","tool":"refund","arguments":{"label":"saga"},"text":"","approver_roles":["manager"],"digest":"a87d442f3777135a7eab1a77c8b4b8012b94c9e9d416aa2df25a4593eca01c9d","links":[],"run_id":null}],"truncated":false}',4284285605261769,0,0,0,0,NULL,'99ea7bdf19d4dc86726f0031bcfbfe5c37c8ee222dce8768b369ae826487a63b',NULL,NULL,1.79823423177525854111e+09,1.79823423179231953617e+09);
INSERT INTO "turns" VALUES('turn-89c96a5fba07be165a9cf64f773c9b8e','conv-955854ed399ca0fcfa051f0aaf618a4c',1,'turn-89c96a5fba07be165a9cf64f773c9b8e','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL wake_me_later {\"seconds\": 788400000.0, \"note\": \"Some day.\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"You will be woken at 2051-12-19T21:30:31+00:00. Answer the user now.","failure":null,"usage":{"input_tokens":163,"output_tokens":22},"announced":[],"truncated":false}',3952320236703035,0,0,0,0,NULL,'8a419279b7b0ab479cc5bb3c9065743436da8215017b4f27847d7daa46962029',NULL,NULL,1.79823423180183768277e+09,1.7982342318184547425e+09);
INSERT INTO "turns" VALUES('turn-459817e81451f329b70bc59c03e0cb3a','conv-d39bcd2f8ea790a4c8e91a0b37a5a146',1,'turn-459817e81451f329b70bc59c03e0cb3a','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL wake_me_later {\"seconds\": 1, \"note\": \"Soon.\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"You will be woken at 2026-12-25T21:30:32+00:00. Answer the user now.","failure":null,"usage":{"input_tokens":155,"output_tokens":18},"announced":[],"truncated":false}',3048579019430029,0,0,0,0,NULL,'5fefd79201f829c0ab45c94de4f39364ba32c9330941297bb290fce470c866ff',NULL,NULL,1.79823423182763075835e+09,1.79823423184369635585e+09);
INSERT INTO "turns" VALUES('turn-fe8c42ef43cfedb79e166659d2c6591e','conv-d39bcd2f8ea790a4c8e91a0b37a5a146',2,'turn-fe8c42ef43cfedb79e166659d2c6591e','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"resolutions":[{"wait":{"id":"wait-03fe39dd33bb9a1c7dbeabe93068b6ef","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":1798234232.839506,"task_id":"run-03fb0fdfffb8ede3456e2faa16fcbb69","tool":"wake_me_later","arguments":{"seconds":1,"note":"Soon."},"text":"Soon.","approver_roles":[],"digest":null,"links":[],"run_id":null},"bookmark":{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-03fb0fdfffb8ede3456e2faa16fcbb69","call":{"id":"call_ed38eafd14640510","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false},"closing":"expired","text":""}],"setup":null,"said":"","kind":"resumption"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"The time has come. Do not ask again; act on your note now: Soon.","failure":null,"usage":{"input_tokens":131,"output_tokens":14},"announced":[],"truncated":false}',3783735160571095,0,1,0,0,NULL,NULL,NULL,NULL,1.79823423315378689768e+09,1.79823423316326189039e+09);
INSERT INTO "turns" VALUES('turn-74d61d8df8b35616214adc0fc4bf90c5','conv-1f85d23e9a3c9f20e60c66c1e1d08373',1,'turn-74d61d8df8b35616214adc0fc4bf90c5','succeeded','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Try twice. [script-9c9e6ea30a3b]","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"echo: Try twice. [script-9c9e6ea30a3b]","failure":null,"usage":{"input_tokens":62,"output_tokens":4},"announced":[],"truncated":false}',2444917945880178,0,0,0,0,NULL,'2b9f31965cd0241d0e7820196785787505a734a1e48751e32c80486f17c3cb4a',NULL,NULL,1.79823423322493243219e+09,1798234233.29538);
INSERT INTO "turns" VALUES('turn-ff0ca41c9bf2a343f28808b184a14d0b','conv-221b8b8882e8beb40315f91a6e3d8bf6',1,'turn-ff0ca41c9bf2a343f28808b184a14d0b','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"Think. [script-1eeff8d35d33]","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":61,"output_tokens":6},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-c22828d55bd5ad797b658693ce0a8e6e","error":null},{"kind":"tool_finished","tool":"count-python","run_id":"run-c22828d55bd5ad797b658693ce0a8e6e","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,1488039932950826,0,0,0,0,NULL,'502b671f4e68e47d0ac8e508f1c991e22e998d96f6187635b111e21ae86bfa6b',NULL,NULL,1.79823423336522746083e+09,NULL);
INSERT INTO "turns" VALUES('turn-397e24a8b5a5e5f458016de26dc3241e','conv-221b8b8882e8beb40315f91a6e3d8bf6',2,'turn-397e24a8b5a5e5f458016de26dc3241e','queued',NULL,'{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"queued\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}',NULL,NULL,0,0,0,0,0,NULL,'ce8307a99e3495754a5410c85628939b67ea09f4aa4175015529a1f6f75c65d2',NULL,NULL,1.79823423337269687654e+09,NULL);
INSERT INTO "turns" VALUES('turn-825170d4079a81d71afd0b2f7082b596','conv-f4eed2d6327249c97a9674495d299c39',1,'turn-825170d4079a81d71afd0b2f7082b596','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL upsert {\"label\": \"idempotent\", \"until\": \"upgraded\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":{"role":"assistant","content":"","calls":[{"id":"call_4f2afedd2e865f86","name":"upsert","arguments":"{\"label\": \"idempotent\", \"until\": \"upgraded\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false},"tasks":[{"id":"run-148995bf513a99248e1501ad56b9ba31","call":{"id":"call_4f2afedd2e865f86","name":"upsert","arguments":"{\"label\": \"idempotent\", \"until\": \"upgraded\"}"},"origin":"model","stage":"launched","outcome":null,"late":false,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":68,"output_tokens":12},"milestones":[{"kind":"tool_started","tool":"upsert","run_id":"run-148995bf513a99248e1501ad56b9ba31","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,964954884076107,0,0,0,0,NULL,'a09c4ce42ef8d71d6d07d94eddda60b6f2921203b1373f3fb3abac88df3acf43',NULL,NULL,1.79823423338436508183e+09,NULL);
INSERT INTO "turns" VALUES('turn-d9b9e372d446dc558b61f39451e0287d','conv-686307dd4152a5cfd1cd329ab185f97e',1,'turn-d9b9e372d446dc558b61f39451e0287d','running','langgraph','{"subject":"customer-1","roles":["customer"],"sender":null}','{"content":"CALL count-python {\"label\": \"unknown\", \"until\": \"upgraded\"}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":{"role":"assistant","content":"","calls":[{"id":"call_b7041e2a5f11a75a","name":"count-python","arguments":"{\"label\": \"unknown\", \"until\": \"upgraded\"}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false},"tasks":[{"id":"run-22b74cdaddd45a063bbcc6128f78bbe1","call":{"id":"call_b7041e2a5f11a75a","name":"count-python","arguments":"{\"label\": \"unknown\", \"until\": \"upgraded\"}"},"origin":"model","stage":"launched","outcome":null,"late":false,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":true,"direct":false,"model_calls":1,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":68,"output_tokens":11},"milestones":[{"kind":"tool_started","tool":"count-python","run_id":"run-22b74cdaddd45a063bbcc6128f78bbe1","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}',NULL,2839739407347270,0,0,0,0,NULL,'3a16d9c4fda67eb18c5cd8ba7b2f6f91284565f7fba32d226216537288b33381',NULL,NULL,1.79823423341500306126e+09,NULL);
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
INSERT INTO "waits" VALUES('wait-2b9c15df46965e60321e376a5255cf87','conv-52d0dda54e5b3b806a8ac41631ba0332','turn-0e1472b45d6ecbcfedf857c3f7849c9c','turn-0e1472b45d6ecbcfedf857c3f7849c9c','approval','open',3.37503423170913887025e+09,'["manager"]','{"id":"wait-2b9c15df46965e60321e376a5255cf87","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375034231.709139,"task_id":"run-a75cdc1953c974eca325e50d26f8942e","tool":"refund","arguments":{"label":"approval"},"text":"","approver_roles":["manager"],"digest":"e3e2f6b77cf12815bf569790c482591d51c504735e2dd62153e6ac0ce813b0ef","links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-a75cdc1953c974eca325e50d26f8942e","call":{"id":"call_dd0c6c546ff94684","name":"refund","arguments":"{\"label\": \"approval\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79823423171084237097e+09,NULL);
INSERT INTO "waits" VALUES('wait-191b6e1b151998424ffca65db74d7399','conv-036b4fb5fe11931f7bfc41da12e85dc2','turn-c7184a79d892f87a060ab94c438986af','turn-c7184a79d892f87a060ab94c438986af','question','open',3.37503423174879837033e+09,'[]','{"id":"wait-191b6e1b151998424ffca65db74d7399","kind":"question","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375034231.7487984,"task_id":"run-eccdd9a8302ef44b3e75141b32e94c3a","tool":"ask_user","arguments":{"question":"Which?"},"text":"Which?","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-97baea2e8433923b4b6647793d979e46","call":{"id":"call_daa757f8be9c1713","name":"clerk","arguments":"{\"input\": \"CALL ask_user {\\\"question\\\": \\\"Which?\\\"}\"}"},"origin":"model","stage":"delegated","outcome":null,"late":true,"word":null,"agent":"clerk","goal":"CALL ask_user {\"question\": \"Which?\"}","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]},{"id":"run-97baea2e8433923b4b6647793d979e46","agent":"clerk","steps_left":null,"reply":null,"tasks":[{"id":"run-eccdd9a8302ef44b3e75141b32e94c3a","call":{"id":"call_ce1212417f9f471f","name":"ask_user","arguments":"{\"question\": \"Which?\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79823423175193333623e+09,NULL);
INSERT INTO "waits" VALUES('wait-e71ab205ba4c2d724b8e3739c00792ea','conv-18801b5d181a40936ef466a604e0d01a','turn-800df2be70433127839f19775a917f27','turn-800df2be70433127839f19775a917f27','approval','open',3.37503423178716373438e+09,'["manager"]','{"id":"wait-e71ab205ba4c2d724b8e3739c00792ea","kind":"approval","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":3375034231.7871637,"task_id":"run-f30b7b1e6e5fe378887416ba4ac1e337","tool":"refund","arguments":{"label":"saga"},"text":"","approver_roles":["manager"],"digest":"a87d442f3777135a7eab1a77c8b4b8012b94c9e9d416aa2df25a4593eca01c9d","links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-f30b7b1e6e5fe378887416ba4ac1e337","call":{"id":"call_d97d10ffba96e6d3","name":"refund","arguments":"{\"label\": \"saga\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79823423179315638542e+09,NULL);
INSERT INTO "waits" VALUES('wait-98ea561826836797e2f480a39bffe706','conv-955854ed399ca0fcfa051f0aaf618a4c','turn-89c96a5fba07be165a9cf64f773c9b8e','turn-89c96a5fba07be165a9cf64f773c9b8e','wake','open',2.58663423181351852415e+09,'[]','{"id":"wait-98ea561826836797e2f480a39bffe706","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":2586634231.8135185,"task_id":"run-459819cbcf73d6793d92c93069d282f0","tool":"wake_me_later","arguments":{"seconds":788400000.0,"note":"Some day."},"text":"Some day.","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-459819cbcf73d6793d92c93069d282f0","call":{"id":"call_2997331a4c781fa8","name":"wake_me_later","arguments":"{\"seconds\": 788400000.0, \"note\": \"Some day.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79823423181916141506e+09,NULL);
INSERT INTO "waits" VALUES('wait-03fe39dd33bb9a1c7dbeabe93068b6ef','conv-d39bcd2f8ea790a4c8e91a0b37a5a146','turn-459817e81451f329b70bc59c03e0cb3a','turn-459817e81451f329b70bc59c03e0cb3a','wake','expired',1.79823423283950591089e+09,'[]','{"id":"wait-03fe39dd33bb9a1c7dbeabe93068b6ef","kind":"wake","owner":{"subject":"customer-1","roles":["customer"],"sender":null},"deadline":1798234232.839506,"task_id":"run-03fb0fdfffb8ede3456e2faa16fcbb69","tool":"wake_me_later","arguments":{"seconds":1,"note":"Soon."},"text":"Soon.","approver_roles":[],"digest":null,"links":[],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-03fb0fdfffb8ede3456e2faa16fcbb69","call":{"id":"call_ed38eafd14640510","name":"wake_me_later","arguments":"{\"seconds\": 1, \"note\": \"Soon.\"}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,'turn-fe8c42ef43cfedb79e166659d2c6591e',1.79823423184414243696e+09,1.7982342331524779796e+09);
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
