BEGIN TRANSACTION;
CREATE TABLE chats (
            session TEXT PRIMARY KEY,
            key TEXT NOT NULL,
            agent TEXT NOT NULL,
            input TEXT NOT NULL,
            created_at REAL NOT NULL
        );
CREATE TABLE keys (
            id TEXT PRIMARY KEY,
            hash TEXT NOT NULL UNIQUE,
            status TEXT NOT NULL,
            signing_secret TEXT NOT NULL,
            terms TEXT NOT NULL,
            created_at REAL NOT NULL,
            day TEXT NOT NULL DEFAULT '',
            used INTEGER NOT NULL DEFAULT 0
        );
INSERT INTO "keys" VALUES('00000000','11d33a745dc731c9caa12303c0663a4df59d6d2e4ec9f00ae1c0c5d72a6e11c3','active','0000000000000000000000000000000000000000000000000000000000000000','{"name":"shop","perMinute":6000,"perDay":9,"tools":["filesystem","swarm","skills"],"allow":["shell(ls *)"],"workspace":""}',1.79890033279561233525e+09,'',0);
COMMIT;
PRAGMA user_version = 1;
