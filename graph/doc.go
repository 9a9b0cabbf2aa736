// Package graph stores directed graphs in a Ladle file and samples their
// neighbourhoods in place, from the memory map.
//
// [Create] builds a graph within a transaction, from slices, an iterator or a
// file of any size. [Open] gives a [Graph] at one version without loading it.
// [Graph.Sample] draws one batch, and [Graph.NewLoader] whole epochs.
//
// A node's neighbours are the sources of the edges that point to it, as in PyG.
// Nodes are numbered from 0. On a keyed graph each also has a text key; see
// [IDs]. An edge's id is its position in the input.
//
// The same version, request and seed give the same batch, on any machine and at
// any thread count.
//
// The easiest ways to get hurt:
//   - A Graph works only while the snapshot or transaction it came from is open.
//   - A loader reuses a batch's slices once the loop moves on.
package graph
