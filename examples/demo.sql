-- A small bookshop, laid out as mysqldump lays out a dump. `make demo` restores it.

/*!40101 SET NAMES utf8mb4 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;

CREATE DATABASE IF NOT EXISTS `bookshop` DEFAULT CHARACTER SET utf8mb4;
USE `bookshop`;

DROP TABLE IF EXISTS `authors`;
CREATE TABLE `authors` (
  `id` int NOT NULL AUTO_INCREMENT,
  `name` varchar(80) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB;
INSERT INTO `authors` VALUES (1,'Jane Austen'),(2,'Machado de Assis'),(3,'夏目漱石'),(4,'Charlotte Brontë');

DROP TABLE IF EXISTS `books`;
CREATE TABLE `books` (
  `id` int NOT NULL AUTO_INCREMENT,
  `author_id` int NOT NULL,
  `title` varchar(120) NOT NULL,
  `price` decimal(6,2) NOT NULL,
  `stock` int NOT NULL,
  PRIMARY KEY (`id`),
  KEY `author_id` (`author_id`),
  CONSTRAINT `books_author` FOREIGN KEY (`author_id`) REFERENCES `authors` (`id`)
) ENGINE=InnoDB;
INSERT INTO `books` VALUES (1,1,'Emma',8.50,12),(2,1,'Persuasion',7.00,4),(3,2,'Dom Casmurro',9.25,7),
(4,3,'こころ',6.80,9),(5,4,'Jane Eyre',8.00,15),(6,4,'Villette',8.75,2);

DROP TABLE IF EXISTS `customers`;
CREATE TABLE `customers` (
  `id` int NOT NULL AUTO_INCREMENT,
  `email` varchar(120) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `email` (`email`)
) ENGINE=InnoDB;
INSERT INTO `customers` VALUES (1,'ada@example.com'),(2,'bo@example.com'),(3,'cy@example.com');

DROP TABLE IF EXISTS `orders`;
CREATE TABLE `orders` (
  `id` int NOT NULL AUTO_INCREMENT,
  `customer_id` int NOT NULL,
  `book_id` int NOT NULL,
  `copies` int NOT NULL,
  PRIMARY KEY (`id`),
  KEY `customer_id` (`customer_id`),
  KEY `book_id` (`book_id`),
  CONSTRAINT `orders_book` FOREIGN KEY (`book_id`) REFERENCES `books` (`id`),
  CONSTRAINT `orders_customer` FOREIGN KEY (`customer_id`) REFERENCES `customers` (`id`)
) ENGINE=InnoDB;
INSERT INTO `orders` VALUES (1,1,1,1),(2,1,4,2),(3,2,3,1),(4,3,5,3),(5,3,1,1);

-- The trigger follows the rows, so the orders above must not lower the stock again.
DELIMITER ;;
CREATE TRIGGER `take_from_stock` AFTER INSERT ON `orders` FOR EACH ROW
BEGIN
  UPDATE `books` SET `stock` = `stock` - NEW.`copies` WHERE `id` = NEW.`book_id`;
END ;;

DROP PROCEDURE IF EXISTS `restock` ;;
CREATE PROCEDURE `restock`(IN `least_copies` int)
BEGIN
  -- Comments in a body are kept.
  UPDATE `books` SET `stock` = `least_copies` WHERE `stock` < `least_copies`;
END ;;
DELIMITER ;

DROP VIEW IF EXISTS `sales`;
CREATE VIEW `sales` AS
SELECT `a`.`name` AS `author`, SUM(`o`.`copies`) AS `copies`, SUM(`o`.`copies` * `b`.`price`) AS `revenue`
FROM `orders` `o` JOIN `books` `b` ON `b`.`id` = `o`.`book_id` JOIN `authors` `a` ON `a`.`id` = `b`.`author_id`
GROUP BY `a`.`name`;

/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
