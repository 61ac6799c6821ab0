BEGIN;
SET sql_log_bin=0;
COMMIT;
DELETE FROM old;
