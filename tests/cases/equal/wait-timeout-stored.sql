CREATE TABLE t (seconds INT);
INSERT INTO t VALUES (@@wait_timeout);
SET wait_timeout=700;
INSERT INTO t VALUES (@@wait_timeout);
