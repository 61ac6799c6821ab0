SET sql_log_bin=0;
BEGIN;
DELETE FROM old;
SET sql_log_bin=0;
COMMIT;
