-- A made-up shop to try run_sql_query on. `make plugins` turns this into shop.db.
CREATE TABLE products (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    category TEXT NOT NULL,
    price REAL NOT NULL,
    stock INTEGER NOT NULL
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    product_id INTEGER NOT NULL REFERENCES products,
    quantity INTEGER NOT NULL,
    ordered_on TEXT NOT NULL
);

INSERT INTO products VALUES
    (1, 'Folding umbrella', 'rain', 14.5, 3),
    (2, 'Raincoat', 'rain', 49.0, 25),
    (3, 'Sun hat', 'sun', 19.0, 40),
    (4, 'Sunscreen', 'sun', 8.9, 6),
    (5, '龙井茶', 'tea', 22.0, 18);
INSERT INTO orders VALUES
    (1, 1, 12, '2026-11-02'),
    (2, 2, 2, '2026-11-02'),
    (3, 5, 4, '2026-11-09'),
    (4, 1, 9, '2026-11-16'),
    (5, 4, 1, '2026-11-20');
