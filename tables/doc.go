// Package tables turns relational tables into a temporal graph that can grow each day.
//
// [Import] makes a node type of each table and a relation of each reference, and stores the other columns as tensors
// beside the graph. Package graph samples the result. [Open] reads what the graph has kept of its tables: their
// columns, their statistics, and the rows behind a sample.
//
// Parquet needs package [github.com/ladle/ladle/parquet] to be imported.
package tables
