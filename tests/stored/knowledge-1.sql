BEGIN TRANSACTION;
CREATE TABLE library (id TEXT NOT NULL, model TEXT NOT NULL, in_chroma TEXT NOT NULL);
CREATE TABLE sources (path TEXT PRIMARY KEY, is_excluded INTEGER NOT NULL);
CREATE TABLE files (
            id INTEGER PRIMARY KEY,
            path TEXT NOT NULL UNIQUE,
            stamp TEXT NOT NULL,
            problem TEXT NOT NULL,
            passages INTEGER NOT NULL
        );
CREATE TABLE passages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            file INTEGER NOT NULL,
            digest TEXT NOT NULL,
            position INTEGER NOT NULL,
            line INTEGER NOT NULL,
            page INTEGER NOT NULL,
            trail TEXT NOT NULL,
            text TEXT NOT NULL,
            heading TEXT NOT NULL,
            body TEXT,
            UNIQUE (file, digest)
        );
CREATE VIRTUAL TABLE words USING fts5 (
            heading, body, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
        );
CREATE TABLE vectors (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            passage INTEGER NOT NULL,
            model TEXT NOT NULL,
            data BLOB NOT NULL,
            UNIQUE (passage, model)
        );
CREATE INDEX vectors_by_model ON vectors (model, passage);
CREATE TABLE removed_vectors (id INTEGER PRIMARY KEY, vector INTEGER NOT NULL);
CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
            INSERT INTO words (rowid, heading, body)
            VALUES (new.id, new.heading, coalesce(new.body, new.text));
        END;
CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
            INSERT INTO words (words, rowid, heading, body)
            VALUES ('delete', old.id, old.heading, coalesce(old.body, old.text));
            DELETE FROM vectors WHERE passage = old.id;
        END;
CREATE TRIGGER vector_removed AFTER DELETE ON vectors BEGIN
            INSERT INTO removed_vectors (vector) VALUES (old.id);
        END;
CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
            DELETE FROM passages WHERE file = old.id;
        END;
INSERT INTO library VALUES('f2cefbaedfaf1ce1','hosted_vllm/small','octitui-f2cefbaedfaf1ce1-3c689cf62228-2 0 [1, None]');
INSERT INTO sources VALUES('/docs',0);
INSERT INTO files VALUES(1,'/docs/pets.md','29 1798900331362657693 1798900331362657693','',1);
INSERT INTO passages VALUES(1,1,'97078da9acc4e8091',0,3,0,'Pets','The dog gets kibble.','pets › Pets',NULL);
INSERT INTO vectors VALUES(1,1,'hosted_vllm/small',X'0000003C');
COMMIT;
PRAGMA user_version = 1;
