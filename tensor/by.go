package tensor

// By says what the rows of a tensor stand for in a graph. The zero value says nothing.
type By string

// The choices of By.
const (
	// ByNode means that row i belongs to node number i, even if the nodes have keys.
	ByNode By = "node"
	// ByEdge means that row i belongs to the edge with the id i.
	ByEdge By = "edge"
	// ByGraph means that the tensor belongs to the graph as a whole, as a list of training nodes does.
	ByGraph By = "graph"
)

func (b By) valid() bool { return b == "" || b == ByNode || b == ByEdge || b == ByGraph }

// By is what Options.By was when the tensor was made.
func (t *Tensor) By() By { return t.stored.By }
