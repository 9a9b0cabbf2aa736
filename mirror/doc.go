// Package mirror keeps a copy of a Ladle file at a remote, which is a bucket or a folder.
//
// [Push] sends what the remote lacks while the file is in use, and publishes it all at once. [Clone] makes a new file
// from the remote, and [Pull] brings an existing one up to date. Neither side ever loses a commit to the other: two
// histories that have parted are refused. [Prune] frees what only old pushes need.
//
// A remote is a path or a file:// URL. It may be s3:// or gs:// once package [github.com/ladle/ladle/cloud] has
// been imported.
package mirror
