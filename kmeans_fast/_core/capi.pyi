table: object
address: int
