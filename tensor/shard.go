package tensor

// Keys name rows. They are integers or text, so only one of the two is set.
type Keys struct {
	Ints []int64
	Text []string
}

// Len is the number of keys.
func (k Keys) Len() int { return len(k.Ints) + len(k.Text) }

// A Shard is some rows for Merge, each with its key.
type Shard struct {
	// Name is for messages. Shards in a row that have one name are parts of one input, so a
	// large file can be given piece by piece.
	Name string
	Keys Keys
	Rows Array
}
