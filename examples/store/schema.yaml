users: {key: id, time: joined}
items: {key: sku}
orders:
  key: id
  time: at
  references: {user: users, item: items}
