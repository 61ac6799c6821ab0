DROP TABLE IF EXISTS absent, c.absent;
DELETE FROM old;
