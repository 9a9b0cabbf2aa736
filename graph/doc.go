// Package graph stores directed graphs in a Ladle file and samples their
// neighbourhoods in place, from the memory map.
//
// [Create] builds a graph within a transaction, from slices, an iterator or a
// file of any size. [Append] adds edges, nodes and relations to it, and
// [DeleteEdges] takes edges away. [Open] gives a [Graph] at one version without
// loading it. [Graph.Sample] draws one batch around [Nodes] or [Links], and
// [Graph.NewLoader] whole epochs.
//
// A node's neighbours are the sources of the edges that point to it, as in PyG.
// The nodes of each type are numbered from 0, and may also have text keys; see
// [IDs]. An edge's id is its position among all that its relation was given.
// Nodes and edges may have times, and edges weights.
//
// The same version, request and seed give the same batch, on any machine and at
// any thread count.
//
// The easiest ways to get hurt:
//   - A Graph works only while the snapshot or transaction it came from is open.
//   - A loader reuses a batch's slices once the loop moves on.
//   - A graph that has times is sampled by time, unless told to ignore it.
//   - A rollback takes the next edge id and node number back, so later ones repeat.
package graph
