users: {key: id, time: joined}
products: {key: sku}
orders:
  key: id
  time: at
  references: {user: users, item: products}
