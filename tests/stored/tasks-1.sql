BEGIN TRANSACTION;
CREATE TABLE tasks (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT NOT NULL UNIQUE,
            title TEXT NOT NULL,
            notes TEXT NOT NULL,
            status TEXT NOT NULL,
            priority TEXT NOT NULL,
            due TEXT NOT NULL
        );
INSERT INTO "tasks" VALUES(1,'d645d80d8f5c7750','Pay rent','by transfer','todo','high','2999-01-31');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tasks',1);
COMMIT;
PRAGMA user_version = 1;
