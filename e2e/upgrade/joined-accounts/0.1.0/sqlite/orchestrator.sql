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
INSERT INTO "audit" VALUES(1,1.79861082406651306151e+09,'link','linked','claude','openwebui:alice',NULL,'openwebui:alice',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(2,1.79861082538022041318e+09,'link','linked','github','openwebui:alice',NULL,'openwebui:alice',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(3,1.79861082545167064671e+09,'link','linked','github','openwebui:bob',NULL,'openwebui:bob',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(4,1.79861082561868882183e+09,'gate','permitted','use-claude','openwebui:bob',NULL,NULL,NULL,'conv-70332545ede82f35a92899c6f2c7602d','turn-8a7865893db3a3f73735dd56e9d380da','{"origin": "model", "run_id": "run-094cf4d0556f4d5305c0dc6e5e4360c4", "roles": ["customer"], "approved": false, "providers": ["claude"]}');
INSERT INTO "audit" VALUES(5,1.79861082596755719187e+09,'gate','permitted','use-claude','openwebui:alice',NULL,NULL,NULL,'conv-15fb25526ef80a41c8ae204597cf333e','turn-028a2ae7fbce84af577e3840e72dc406','{"origin": "model", "run_id": "run-e87220cc6252a15f601e1b3dde6320d1", "roles": ["customer"], "approved": false, "providers": ["claude"]}');
INSERT INTO "audit" VALUES(6,1.79861082618431305886e+09,'gate','link_needed','use-claude-remote','openwebui:bob',NULL,NULL,NULL,'conv-e28bf483e66e1d01cfea944fec570e3e','turn-408e46e88e823a51debbdcde4f5ab875','{"origin": "model", "run_id": "run-2c9ef32728a9bd4c2fccc5420b73a6a1", "roles": ["customer"], "providers": ["claude-remote"]}');
INSERT INTO "audit" VALUES(7,1.79861082644322228425e+09,'link','linked','github','openwebui:carol',NULL,'openwebui:carol',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(8,1.7986108264823429584e+09,'link','linked','github','openwebui:dave',NULL,'openwebui:dave',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(9,1.79861082649729514125e+09,'link','linked','claude','openwebui:carol',NULL,'openwebui:carol',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(10,1.7986108265113456249e+09,'link','linked','claude','openwebui:dave',NULL,'openwebui:dave',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(11,1.79861082653334784504e+09,'link','linked','claude','openwebui:erin',NULL,'openwebui:erin',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(12,1.79861082846079492567e+09,'link','linked','github','openwebui:erin',NULL,'openwebui:erin',NULL,NULL,NULL,'{"flow": "device"}');
INSERT INTO "audit" VALUES(13,1.79861082861798858645e+09,'link','unlinked','github','openwebui:erin',NULL,'openwebui:erin',NULL,NULL,NULL,'{}');
INSERT INTO "audit" VALUES(14,1.79861082863519835478e+09,'link','linked','claude','openwebui:frank',NULL,'openwebui:frank',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(15,1.7986108305080721378e+09,'link','linked','github','openwebui:frank',NULL,'openwebui:frank',NULL,NULL,NULL,'{"flow": "device"}');
INSERT INTO "audit" VALUES(16,1.79861083059690213207e+09,'link','unlinked','github','openwebui:frank',NULL,'openwebui:frank',NULL,NULL,NULL,'{}');
INSERT INTO "audit" VALUES(17,1.79861083061060047149e+09,'link','linked','claude','openwebui:frank',NULL,'openwebui:frank',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(18,1.79861083062209868438e+09,'link','linked','claude','openwebui:grace',NULL,'openwebui:grace',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(19,1.79861083257613086697e+09,'link','linked','github','openwebui:grace',NULL,'openwebui:grace',NULL,NULL,NULL,'{"flow": "device"}');
INSERT INTO "audit" VALUES(20,1.79861083272474956513e+09,'link','linked','claude-remote','gateway-1','grace','gateway-1','grace',NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(21,1.79861083277752661704e+09,'link','linked','claude','gateway-1','heidi','gateway-1','heidi',NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(22,1.79861083301022815707e+09,'link','linked','github','openwebui:ivan',NULL,'openwebui:ivan',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(23,1.79861083304480433462e+09,'link','linked','github','gateway-1',NULL,'gateway-1',NULL,NULL,NULL,'{"flow": "pasted"}');
INSERT INTO "audit" VALUES(24,1.79861083306379294392e+09,'link','linked','claude-remote','gateway-1',NULL,'gateway-1',NULL,NULL,NULL,'{"flow": "pasted"}');
CREATE TABLE awaited_links (
	wait_id TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	person TEXT, 
	PRIMARY KEY (wait_id, provider), 
	FOREIGN KEY(wait_id) REFERENCES waits (id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED
);
INSERT INTO "awaited_links" VALUES('wait-54e9ac7b1a910e8d9501247253dc7184','claude-remote','github:team','openwebui:bob');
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
INSERT INTO "conversations" VALUES('conv-70332545ede82f35a92899c6f2c7602d','openwebui:bob','session-ab3ed71f73',0,'open','langgraph',NULL,1,3.37541082547530174248e+09,3.37541082547530174248e+09,'{"summary":"","folded":0,"continuations":{}}',1.79861082547530198101e+09,1.79861082581972050661e+09);
INSERT INTO "conversations" VALUES('conv-15fb25526ef80a41c8ae204597cf333e','openwebui:alice','session-fd2985064b',0,'open','langgraph',NULL,1,3.37541082590544700629e+09,3.37541082590544700629e+09,'{"summary":"","folded":0,"continuations":{}}',1.7986108259054472446e+09,1.7986108260592985153e+09);
INSERT INTO "conversations" VALUES('conv-e28bf483e66e1d01cfea944fec570e3e','openwebui:bob','session-ba1e2af800',0,'open','langgraph',NULL,1,3.37541082611778402318e+09,3.37541082611778402318e+09,'{"summary":"","folded":0,"continuations":{}}',1.79861082611778402328e+09,1.79861082618389391896e+09);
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
INSERT INTO "credentials" VALUES('openwebui:alice','github','openwebui:alice','00e2c721bf62.RkJlv1shWoRuLcG+V+CBn0njFAoirZ5ECbbKy3gCE6YU8ks3aLqKr5/FVowsYeAxVGmbws/JneWcXqMrJOJf0oERQpXoIzuGceXmHoD0pq3gDw6GfJz2mSzF3QsNv4TJ08Z9+uZ6UvmAu2hFRRPuvIDL+fiWmVS6MOp6Tke6','team',1440410466342294,NULL,0.0,1.79861082537518310545e+09,1.79861082537546730043e+09);
INSERT INTO "credentials" VALUES('github:team','claude','openwebui:alice','00e2c721bf62.CwDtorAyWHkoIJeiWefOy4CDOvrrIcj1iw0MDX05GYXmYLI1wBc6bZ4uMjQ9cPsWg05FZVm+axJif3yvyfLcPNI3NRU1AiDMsNGz6WgymOwNJ8xWwvLCEhK1qs3UjeTkxurl5hIwsIOG7bz/V2aw',NULL,1375157656118133,NULL,0.0,1.79861082403194522854e+09,1.79861082538865089423e+09);
INSERT INTO "credentials" VALUES('openwebui:bob','github','openwebui:bob','00e2c721bf62.gzL66n3w3s8UwqoEESL/j5MJMu8/8cxvzSwJ0LPPSZg2RYBDHyVSAcYwWcQMafKYc1zplGsuOq+igWhD4liZCf0ZEZ1QfstR6yhAZaYOdXObQFxz88NUrY5HDodFgdLbhXswTnwWQsrGf66liVFAizYDufso/Klhaz9/ou6X','team',369936330737126,NULL,0.0,1.79861082544993591304e+09,1.79861082545027303695e+09);
INSERT INTO "credentials" VALUES('openwebui:carol','github','openwebui:carol','00e2c721bf62.xrI382oGIPIDEUH3cbleS6yvjyHhoIC7BtufknVS+QBW9bg8BEo53xze0HQKynj9bHg8UNb/gs6Bt2+3cJqdqv2AECoFRrWRPZwSijuBUJRZUmI3C8TRLVZn4v0ZmpgZO2eRqzpg75Vl/W0888BRsh19Arghczk8W5qBTSg9','crew',2806568111564403,NULL,0.0,1.79861082644062280659e+09,1.79861082644086718563e+09);
INSERT INTO "credentials" VALUES('openwebui:dave','github','openwebui:dave','00e2c721bf62.aJ9l6osepJOe2b2vX90iaMEv/fPtcPsrlTMW1+NJSJUXBxtYHNoXoaV4WXBfv67apK5P5gCRWBnujj4BJQAXUB7gHukGU5ZF9WPWMjIv8evv8BWI4tFB/7xVpD8hGyLYY3Z1FpRTXtR2bzLStjaHCWsa8qAy4N1KNEjJ+dU+','crew',1155793791609852,NULL,0.0,1.79861082648090481756e+09,1.79861082648121857648e+09);
INSERT INTO "credentials" VALUES('github:crew','claude','openwebui:dave','00e2c721bf62.MQ03LymDqAkb0CjiUYY9o6yWSedkbFvXs9u89ZN+RFNwXYMDsqme+eyt3m9EMOJQPUiXwBdb1DpIsCzKOLZzKJhogJ5dPz7tzLgNmbyJdQg7PyMkKRI4CGwRhUOE79ER0fBaUMBkMqDKPe3D/fE=',NULL,1637953768484032,NULL,0.0,1.79861082651030397419e+09,1.79861082651052927973e+09);
INSERT INTO "credentials" VALUES('github:erin','claude','openwebui:erin','00e2c721bf62.amPLwPpj5GkkFPBnROTWi4kqJeuMw1nAnoJ+7Y+2GmVM/jiooC6RFfN8r5O7fdCiKA6gXmOMJLELfTet+TcniDUhOdMKWP4Nm27hm7VPvOBmJEuGyOF0S/VJzm+oaYAy7v6M5Q+BtZ5U4ptyFWQ=',NULL,2977198698935538,NULL,0.0,1.79861082653190517428e+09,1.79861082846172332765e+09);
INSERT INTO "credentials" VALUES('github:frank','claude','openwebui:frank','00e2c721bf62.msrjttqgUZ50yTqqJciIHCU4bPeTvgzC3c7+Acb2p5GWZM9T/0zsVB9caWiHzF8HLOsJdxucldbxBkL6bEW0Q1GqXZkIMNiLDM1t1hACvi+Fz3eLAcsQXQDP7dUFC84a6p4fSFiJWVuznQ/HCcrB',NULL,3687384990961442,NULL,0.0,1.79861082863387703898e+09,1.79861083050960707664e+09);
INSERT INTO "credentials" VALUES('openwebui:frank','claude','openwebui:frank','00e2c721bf62.S04EJHGG/quOyLJnRpyw/e8QAHaH/aysBNvMRbSSCylzCqzI/46bIHzTvVBvtQoGBp+3Tljm67L/ChCRaoXsG00shGLQXu0amXUYYzHOAoVMCf1/csedYAsprpNDynrz0/ahyGFPe8MhoKocDQbvNfiDRudEiA==',NULL,3109661656580775,NULL,0.0,1.79861083060941481584e+09,1.7986108306095943451e+09);
INSERT INTO "credentials" VALUES('openwebui:grace','github','openwebui:grace','00e2c721bf62.JdaioT/4qVkIDoTX2rLjzjCyFAjFHiw5UFv+zRDEdk2P3irZho31CKE0EWw99D6gHtoPlwZeZgVBYV2n254VgPY3KYPBu5uH9+dzrcfAZoBQsKzs9ZNdDe5GVcyBk2S+pb15iA1MQolhJEbq+dKp9Z52YReGpzgaFJA+RfalIRWjDxTDpHUhJpy7/kBCMDaYz9eba1zRsnvTxJCyCk04FQm7uQSy1Q==','Grace',3377000834092491,3.37541083255413913721e+09,0.0,1.79861083257514500614e+09,1.79861083257534408574e+09);
INSERT INTO "credentials" VALUES('github:grace','claude','openwebui:grace','00e2c721bf62.RizQlUx4lHjZ7xoeJMpCtCwzZ88/W8DYH2Wluznq+PdRKo0qAcYqvghFdbYg5RDQcXFtX3fo3SuDjFdaAduP6chvV4rYDBtICBuM0ggeYd4ON1VJAGJq3n6yZbOFG99WCegsbK4ijvfHbsOOL/Z6',NULL,1722629348401158,NULL,0.0,1798610830.6208,1.79861083257681870464e+09);
INSERT INTO "credentials" VALUES('github:grace','claude-remote','gateway-1','00e2c721bf62.F2mcZp9uPekvV9RyZg2aApWq5O4xX+BhPRoMAIz6c55Ehqn9HyZGFlXDKDF7smSKZD1MM5dmtukiHgTjQ79lAgk/PWR5bmb9zZEmea/8c0jnwCwEWryG52DPpkY4F7rOxJhF4BgwzIePBaWzGnfJUz9fzlGE0w==',NULL,2604465066644436,NULL,0.0,1.79861083272385883329e+09,1.79861083272404909138e+09);
INSERT INTO "credentials" VALUES('github:heidi','claude','gateway-1','00e2c721bf62.R8Cn3HOtw0fPXa8NSGBnAC+yYmQiI38SOiH4fc1YarKAFtYZ+SvQjGt+zaoj93wE+c2P1ymYIAraXmqFnJw6QAukT0lFzwSrcmvLNYxnXREgpo7zlsO1VBD+MRnFYTxxAjFBPMnetCo6WG/+evbO',NULL,3724704076790531,NULL,0.0,1.79861083277613878245e+09,1.79861083277634310716e+09);
INSERT INTO "credentials" VALUES('openwebui:ivan','github','openwebui:ivan','00e2c721bf62.ty2mm34YXvSviecaVVDpt3mB129lWexqeKTJJkO6Pyt6KpGukQ6La3/5aGnnHI4Drdp38RecI+DDsJKe9NR/eCuJuZo1AyVYzVu4MdgQ1Yguhh73r2g5JR4nk9FYHdYB644ZMmAI4BxA913W9EKfvH1U9xMWkrSXxTtpYgrB','heidi',442727411837732,NULL,0.0,1.79861083300456023217e+09,1798610833.00476);
INSERT INTO "credentials" VALUES('gateway-1','github','gateway-1','00e2c721bf62.JFYfar7SdO18mnkMdIdwKNDQlL5XR5HdmtQX/6wyaZ+gr4h4wt4RmELiXoBQbkP65af64o7zls0wNJ0/ObJZfbER49qNA2uDwoyqNvBWaQeS+7dzhJVtk/mYmpT/SWzbjdyxKGgwEVqaCghRLJ3UYjZAAPh6WT89TkO5ua/G','heidi',1547122785574234,NULL,0.0,1.79861083304160976415e+09,1.79861083304383087156e+09);
INSERT INTO "credentials" VALUES('github:heidi','claude-remote','gateway-1','00e2c721bf62.Ox4IQSSeYFX40CCz8WFCJ/YXZsQjBpaXcKsoqwXTI8xk9SHNA58lOuPmkq9A/pb75kKM/9SvotE2lyYRq9+3KBKb5m17DMSAJmXUFGEwt/Wa7KRi18a0nqaYIFSfIp879E2KYrAOqozobTUWavx2ReIGUXLLpXN6',NULL,3497938951663589,NULL,0.0,1.7986108330629820823e+09,1.79861083306314206123e+09);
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
INSERT INTO "messages" VALUES('conv-70332545ede82f35a92899c6f2c7602d','',0,1,'{"role":"user","content":"CALL use-claude {}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-70332545ede82f35a92899c6f2c7602d','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_ef556952851db068","name":"use-claude","arguments":"{}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-70332545ede82f35a92899c6f2c7602d','',2,1,'{"role":"tool","content":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","calls":[],"call_id":"call_ef556952851db068","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-70332545ede82f35a92899c6f2c7602d','',3,1,'{"role":"assistant","content":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-15fb25526ef80a41c8ae204597cf333e','',0,1,'{"role":"user","content":"CALL use-claude {}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-15fb25526ef80a41c8ae204597cf333e','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_e99fc665a8ac5b68","name":"use-claude","arguments":"{}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-15fb25526ef80a41c8ae204597cf333e','',2,1,'{"role":"tool","content":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","calls":[],"call_id":"call_e99fc665a8ac5b68","late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-15fb25526ef80a41c8ae204597cf333e','',3,1,'{"role":"assistant","content":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-e28bf483e66e1d01cfea944fec570e3e','',0,1,'{"role":"user","content":"CALL use-claude-remote {}","calls":[],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-e28bf483e66e1d01cfea944fec570e3e','',1,1,'{"role":"assistant","content":"","calls":[{"id":"call_214fbd844ea9cde4","name":"use-claude-remote","arguments":"{}"}],"call_id":null,"late":null,"skill":null,"revealed":[],"refusal":false}');
INSERT INTO "messages" VALUES('conv-e28bf483e66e1d01cfea944fec570e3e','',2,1,'{"role":"tool","content":"Waiting: this call cannot finish until a person responds, and they have been asked. Do not make it again. Its outcome will appear later, as the result of a repeat of the call.","calls":[],"call_id":"call_214fbd844ea9cde4","late":null,"skill":null,"revealed":[],"refusal":false}');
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
INSERT INTO "run_secrets" VALUES('run-094cf4d0556f4d5305c0dc6e5e4360c4','00e2c721bf62.fHPDcHngAdjHiWX3YD7wa4sJpjZaXL4DII2Dqkz4FfW+GEOtdTFnnSjXUus+/HA=');
INSERT INTO "run_secrets" VALUES('run-e87220cc6252a15f601e1b3dde6320d1','00e2c721bf62.GzLwumEnvU8hrBJzvYCol7sgFGL54ZAvvQVDgjGVavfGre3adVxxRhHstQIquKI=');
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
INSERT INTO "runs" VALUES('run-094cf4d0556f4d5305c0dc6e5e4360c4','conv-70332545ede82f35a92899c6f2c7602d','turn-8a7865893db3a3f73735dd56e9d380da','turn-8a7865893db3a3f73735dd56e9d380da','command','{"id":"run-094cf4d0556f4d5305c0dc6e5e4360c4","conversation_id":"conv-70332545ede82f35a92899c6f2c7602d","turn_id":"turn-8a7865893db3a3f73735dd56e9d380da","saga_id":"turn-8a7865893db3a3f73735dd56e9d380da","caller":{"subject":"openwebui:bob","roles":["customer"],"sender":null},"name":"use-claude","arguments":{},"launcher":"command","place":"cf4c1c2813818b768bbc0330c6b909b2","started_at":1798610825.605921,"session_id":"session-ab3ed71f73","plain":false,"links":[{"provider":"claude","owner":"github:team"}],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}','{"text":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","code":null,"continuation":""}',NULL,1.79861082560592103001e+09,1.7986108257561314106e+09);
INSERT INTO "runs" VALUES('run-e87220cc6252a15f601e1b3dde6320d1','conv-15fb25526ef80a41c8ae204597cf333e','turn-028a2ae7fbce84af577e3840e72dc406','turn-028a2ae7fbce84af577e3840e72dc406','command','{"id":"run-e87220cc6252a15f601e1b3dde6320d1","conversation_id":"conv-15fb25526ef80a41c8ae204597cf333e","turn_id":"turn-028a2ae7fbce84af577e3840e72dc406","saga_id":"turn-028a2ae7fbce84af577e3840e72dc406","caller":{"subject":"openwebui:alice","roles":["customer"],"sender":null},"name":"use-claude","arguments":{},"launcher":"command","place":"cf4c1c2813818b768bbc0330c6b909b2","started_at":1798610825.962315,"session_id":"session-fd2985064b","plain":false,"links":[{"provider":"claude","owner":"github:team"}],"continuation":null,"idempotent":false,"compensated_by":null,"outcome":null,"finished_at":null}','{"text":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","code":null,"continuation":""}',NULL,1.79861082596231508252e+09,1.79861082602990508079e+09);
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
INSERT INTO "token_usage" VALUES('2026-12-30','openwebui:bob',0,198,4);
INSERT INTO "token_usage" VALUES('2026-12-30','openwebui:alice',0,138,3);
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
INSERT INTO "turns" VALUES('turn-8a7865893db3a3f73735dd56e9d380da','conv-70332545ede82f35a92899c6f2c7602d',1,'turn-8a7865893db3a3f73735dd56e9d380da','succeeded','langgraph','{"subject":"openwebui:bob","roles":["customer"],"sender":null}','{"content":"CALL use-claude {}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"use-claude","run_id":"run-094cf4d0556f4d5305c0dc6e5e4360c4","error":null},{"kind":"tool_finished","tool":"use-claude","run_id":"run-094cf4d0556f4d5305c0dc6e5e4360c4","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","failure":null,"usage":{"input_tokens":138,"output_tokens":3},"announced":[],"truncated":false}',4276414859381736,0,0,0,0,NULL,'d46818fe4a35110d42accc0a857ae0e84fb3bd74a6bc01c7ce47376d92d8cd84',NULL,NULL,1.79861082547642803187e+09,1.79861082581972050661e+09);
INSERT INTO "turns" VALUES('turn-028a2ae7fbce84af577e3840e72dc406','conv-15fb25526ef80a41c8ae204597cf333e',1,'turn-028a2ae7fbce84af577e3840e72dc406','succeeded','langgraph','{"subject":"openwebui:alice","roles":["customer"],"sender":null}','{"content":"CALL use-claude {}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[{"kind":"tool_started","tool":"use-claude","run_id":"run-e87220cc6252a15f601e1b3dde6320d1","error":null},{"kind":"tool_finished","tool":"use-claude","run_id":"run-e87220cc6252a15f601e1b3dde6320d1","error":null}],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"42854970b289492a6d8cb3f3711bce736fdb339270865d409dea3394fff9284b  -","failure":null,"usage":{"input_tokens":138,"output_tokens":3},"announced":[],"truncated":false}',4374235725158879,0,0,0,0,NULL,'5025b7645db22e68820d8435cf1fade917ce473b444e54c80eae79959d7ebb03',NULL,NULL,1.79861082590581083297e+09,1.7986108260592985153e+09);
INSERT INTO "turns" VALUES('turn-408e46e88e823a51debbdcde4f5ab875','conv-e28bf483e66e1d01cfea944fec570e3e',1,'turn-408e46e88e823a51debbdcde4f5ab875','succeeded','langgraph','{"subject":"openwebui:bob","roles":["customer"],"sender":null}','{"content":"CALL use-claude-remote {}","setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"history":[],"keep_through":null,"agent":null,"route":null,"kind":"message"}','{"frames":[],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"fresh_setup":false,"direct":false,"model_calls":0,"attempts":0,"retry_at":0.0,"context_chars":null,"summarised":false,"said":"","truncated":false,"usage":{"input_tokens":0,"output_tokens":0},"milestones":[],"waits":[],"parked":{},"undo":null,"notes":[],"failure":null,"retract":false}','{"result":"This needs your claude-remote account. Paste a token at http://127.0.0.1:22925/sessions/accounts or send it to `PUT /connections/claude-remote`, but never into this conversation.\n\n`use-claude-remote` will then run by itself. (id: wait-54e9ac7b1a910e8d9501247253dc7184)","failure":null,"usage":{"input_tokens":60,"output_tokens":1},"announced":[{"id":"wait-54e9ac7b1a910e8d9501247253dc7184","kind":"link","owner":{"subject":"openwebui:bob","roles":["customer"],"sender":null},"deadline":3375410826.1792197,"task_id":"run-2c9ef32728a9bd4c2fccc5420b73a6a1","tool":"use-claude-remote","arguments":{},"text":"This needs your claude-remote account. Paste a token at http://127.0.0.1:22925/sessions/accounts or send it to `PUT /connections/claude-remote`, but never into this conversation.","approver_roles":[],"digest":null,"links":[{"provider":"claude-remote","owner":"github:team"}],"run_id":null}],"truncated":false}',4448632090606575,0,0,0,0,NULL,'bb315384aee4b360c5ea3c02bf6314211e94a8d9dcc44f2254cdc5b31eafcc5f',NULL,NULL,1.79861082611800527568e+09,1.79861082618389391896e+09);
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
INSERT INTO "waits" VALUES('wait-54e9ac7b1a910e8d9501247253dc7184','conv-e28bf483e66e1d01cfea944fec570e3e','turn-408e46e88e823a51debbdcde4f5ab875','turn-408e46e88e823a51debbdcde4f5ab875','link','open',3.37541082617921972281e+09,'[]','{"id":"wait-54e9ac7b1a910e8d9501247253dc7184","kind":"link","owner":{"subject":"openwebui:bob","roles":["customer"],"sender":null},"deadline":3375410826.1792197,"task_id":"run-2c9ef32728a9bd4c2fccc5420b73a6a1","tool":"use-claude-remote","arguments":{},"text":"This needs your claude-remote account. Paste a token at http://127.0.0.1:22925/sessions/accounts or send it to `PUT /connections/claude-remote`, but never into this conversation.","approver_roles":[],"digest":null,"links":[{"provider":"claude-remote","owner":"github:team"}],"run_id":null}','{"frames":[{"id":"","agent":null,"steps_left":null,"reply":null,"tasks":[{"id":"run-2c9ef32728a9bd4c2fccc5420b73a6a1","call":{"id":"call_214fbd844ea9cde4","name":"use-claude-remote","arguments":"{}"},"origin":"model","stage":"asked","outcome":null,"late":true,"word":null,"agent":null,"goal":"","approved":null,"expired":null,"link_code":null,"compensate_on_failure":false,"max_steps":null,"skill":null,"revealed":[]}]}],"setup":{"instructions":"","options":{},"client_tools":[],"link_flow":null},"direct":false}',NULL,NULL,1.79861082618533873554e+09,NULL);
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
INSERT INTO "sqlite_sequence" VALUES('audit',24);
COMMIT;
