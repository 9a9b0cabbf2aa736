package tables_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tables"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This imports a folder of tables, samples a user's orders, and reads the rows behind them.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "ladle"))
	defer os.RemoveAll(dir)
	db := must(store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{}))
	defer db.Close()

	must(db.Update(ctx, "the first day", func(tx *store.Tx) error {
		sources, schema, err := tables.Dir("../examples/store")
		if err == nil {
			_, err = tables.Import(ctx, tx, "store", sources, tables.Options{Schema: schema})
		}
		return err
	}))

	snap := must(db.Snapshot())
	defer snap.Close()
	ts := must(tables.Open(snap, "store"))
	seeds := graph.Nodes{Type: "users", IDs: must(ts.Find("users", []string{"ann"})), Times: []int64{ts.Graph().Clock().Last}}
	nodes, _, err := ts.Behind(ctx, must(ts.Graph().Sample(ctx, seeds, graph.SampleOptions{Fanout: []int{graph.All}})))
	for _, column := range must(nodes, err)[2].Columns {
		fmt.Println(column.Name, column.Values)
	}
	// Output:
	// id [1001 1003]
	// at [2024-03-01T09:15:00Z 2024-03-02T08:05:00Z]
	// user [ann ann]
	// item [tea-1 pot-2]
	// amount [9 29.99]
}
