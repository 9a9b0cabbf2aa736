// Package tensor stores N-dimensional arrays, and reads them in place.
//
// A [Tensor] is one version of a stored array, and an [Array] is one in memory. Functions that
// take a [store.Tx] write; a call that is refused leaves the transaction as it was. Bits are
// kept exactly, and nothing is converted unless [Array.Cast] or [Stream.Cast] is asked to.
//
// Besides features and checkpoints ([Group]) it serves semantic IDs: [Merge] puts the keyed
// rows of many shards in order, [Dedup] makes the rows unique, and [Tensor.Lookup] finds them.
//
// The easiest ways to get hurt:
//   - [Of] and [Values] share memory with their argument, and a gather overwrites the array
//     that it is given.
//   - Two transactions that change one tensor conflict, even if both only append.
//   - A Tensor opened in a transaction does not see that transaction's later writes.
package tensor
