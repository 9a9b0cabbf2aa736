package graph

// A graph's manifest, as docs/format.md describes it.
type manifest struct {
	NodeTypes []nodeTypeSpec `msgpack:"node_types"`
	Relations []relationSpec `msgpack:"relations"`
}

// The names of the one node type and the one relation of a plain graph.
const (
	plainNodeType = "node"
	plainRelation = "edge"
)

type nodeTypeSpec struct {
	Name  string    `msgpack:"name"`
	Count int64     `msgpack:"count"`
	Keys  *keysSpec `msgpack:"keys,omitempty"` // nil if the ids are indexes
}

type keysSpec struct {
	Bytes   arraySpec `msgpack:"bytes"`   // every key, in node order
	Offsets arraySpec `msgpack:"offsets"` // where each starts, then the end
	Index   arraySpec `msgpack:"index"`   // (CRC32C of the key, node), sorted
}

// A relationSpec is one set of edges in compressed sparse column form.
type relationSpec struct {
	Src  int64  `msgpack:"src"` // a place in NodeTypes
	Name string `msgpack:"name"`
	Dst  int64  `msgpack:"dst"`
	// IDs is the number of edge ids given out.
	IDs int64 `msgpack:"ids"`
	// Undirected says that every edge but a self-loop is stored in both
	// directions. A stored id is then twice the id, plus one for the reverse.
	Undirected bool `msgpack:"undirected,omitempty"`
	// Columns has, for each destination, where its edges start, then the end.
	Columns arraySpec `msgpack:"columns"`
	// Edges has (source, stored id), by destination and then by id. The two lie
	// together so that drawing an edge costs one cache miss.
	Edges arraySpec `msgpack:"edges"`
}

// An arraySpec is an array of records whose fields are unsigned integers.
type arraySpec struct {
	Len    int64   `msgpack:"len"`
	Widths []int64 `msgpack:"widths"` // of each field, in bytes
	// First and Chunks select its run of the entry's chunks.
	First  int64 `msgpack:"first"`
	Chunks int64 `msgpack:"chunks"`
}
