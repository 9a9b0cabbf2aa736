// Package wire is what the service and its clients agree on: how requests and replies are encoded, the frames that
// carry them, and where the socket lies. docs/reference/protocol.md gives the outline, and this comment has the rest
// of what a client needs.
//
// # Values
//
// A struct's keys are its json tags, or else its fields' names in snake case. A field is not sent if it has the tag
// wire:"-", or is a func or an io.Writer. A null in a request is the same as a key that is left out, and a reply may
// lack the keys that do not apply.
//
// In a request, a whole float passes for an int, and a whole number for text. An array of one dimension passes for a
// list of numbers, and one of integers for a list of text. Bytes are msgpack's bin, or text in base64. A value in
// msgpack is its JSON text, as text or as extension 2. Times in replies are in RFC 3339.
//
// Nested lists cannot be ragged, and may have "NaN", "Infinity" and "-Infinity" as text. They are converted to the
// dtype of the field or tensor that they are written to. A reply's arrays are nested lists in JSON, maps in msgpack by
// HTTP, and extension 1 in frames. In msgpack, lists of int64 and of float64 come as arrays too; shapes and some
// short lists do not.
//
// Nested lists or extension 1 may stand for a whole input, but an array that is spelled as a map must be under the key
// array. An input of arrays may have metadata, as text by name. Each of an input's files may have partitions, a list of
// {name, value, null}, which become columns. Where a route takes a list of keys, that is an input in which the byte
// 0xFF follows each key.
//
// # HTTP
//
// The service speaks HTTP/1.1. On TCP every request, the upgrade too, has the header "Authorization: Bearer TOKEN".
// An empty body stands for {}, and a body that is neither msgpack nor a form is read as JSON. Unless Accept names
// msgpack or JSON, only a msgpack body gets a msgpack reply. A failure has the body {"error": [Error]}.
//
// The parts of a form are known by their form names, and may come in any order. The one called request is JSON unless
// its own Content-Type is msgpack's. A body that is too large or is cut short closes the connection after its error.
// The trailer Ladle-Reply is left out if it would pass 2,048 bytes.
//
// # Frames
//
// The reply to the upgrade has three headers, by which a client that connects again can tell what it has reached:
//
//	Ladle-Service  text that is random for each run of the service
//	Ladle-File     the file's id in decimal, which is 0 for a file of format 1 until its first write
//	Ladle-Version  the newest version
//
// A frame's header is its type, a zero byte, and then the region in 2 bytes, the size of the message in 4, and the size
// of the outside bytes in 8. These numbers and the words of extension 1 are little-endian. An array's offset counts from
// the start of the outside bytes. The service puts each at a multiple of 64, and a client should too.
//
//	type  from     message                                        outside
//	Q     client   [route, options, arguments]                    its arrays
//	R     service  the reply                                      its arrays
//	E     service  {code, reason, message, options}
//	W     service  the name of a part; each is asked for once
//	D     either   none                                           some bytes of that part, or of the output
//	E     client   {code, message}, if it cannot read the part
//	P     service  {phase, done, total}, at most once in 50 ms
//
// Calls are carried out in order, and output that ends in E is not whole. The connection outlasts an E, unless a frame
// was of the wrong type, too large or cut short, or there was no memory or disk to receive it. To cancel a call, close
// the connection. Shutting down only its sending side cancels too, and the last frame then still tells whether a write
// was made.
//
// Messages and notes mark an option as ‹name› or ‹name=value›, with the name in snake case. Text in double quotes is
// the user's own, and holds no marks. By HTTP the service words the options itself, as the request's keys.
//
// # Options
//
// The options of a Q are a map with any of these keys:
//
//	retry_key       as the header Idempotency-Key
//	transaction     as the header Ladle-Transaction
//	resent          true marks a buffered write that may have been lost
//	former_ids      the list of the header Ladle-Resent, which goes with resent
//	progress        true asks for P frames
//	more            true lets a small reply wait for that of the next Q, if that has already been sent
//	close_on_error  true closes the connection after an E, so that no Q that was sent behind this one is carried out
//	silent          true asks for neither R nor E; a failure closes the connection
//	share           true allows the reply's arrays in shared memory, if they take 256 KiB or more
//	share_from      as share, but from this number of bytes
//	release         the regions that the client no longer reads; this very call may overwrite them
//	forget          the regions that the service must never touch again
//	verbatim        true asks for the form that the ladle command decodes; other clients leave it out
//
// # Shared memory
//
// An R that names a region, from 1 to 16, has no outside bytes, and its offsets count from the start of that region.
// Read headers with recvmsg, and expect a first byte that brings a descriptor to come alone. A region is as long as the
// largest reply allowed, but takes only the pages that have been used. It belongs to one connection, and its mapping
// stays valid after that has closed.
//
// # Transactions
//
// A write in a transaction replies with version 0, and its message is not used. After a write that has failed halfway,
// the transaction can only be aborted. Writes to replay buffers take rows, not a file, and need a buffer that existed
// before the transaction. They apply at the commit, whose list replay has their replies in order. Until then their own
// replies count no rows, and reads do not see them.
//
// # Retries
//
// A repeat that comes while the first try is under way waits for its reply. A write that has failed does not use up its
// key, and reads ignore one. The route, the arguments and the parts are compared as they were sent, so a repeat needs
// the same bytes. Of a commit, the transaction's number and its writes are not compared. Writes that are under way
// together need different CLIENT prefixes, or keys of another form.
//
// The service remembers at least the newest 16,384 replies. An older repeat, or one after a restart, is answered from
// the receipt that was committed with the write. That has ids only for an add of rows to a replay buffer without a
// message, a condition or a transaction. gc, expiry, compaction and a write that changes nothing leave no receipt, and
// so run again.
//
// # Buffered writes
//
// A buffered write replies with version 0, and all clients see it at once. It is flushed within about 250 ms, or when
// its connection closes. It cannot have a file, a message, a condition or a transaction.
//
// When such writes are sent again, one that was lost gets a new reply. One that was made gets superseded, or its reply
// if it is the last, once it is durable. An add that is sent again is not paced, and its Ladle-Resent is [] if it has
// had no reply. Its rows get new ids if another writer's rows have overtaken them. Updates of the old ids then reach
// them for as long as that service lives. An update that comes before its row is back counts as skipped, and is applied
// when the row arrives.
//
// If a flush fails while the service lives, replay/flush says so once, with the reason lost. Every later write or flush
// under a prefix that has lost writes is refused with that reason too, until the first of them is sent again. So is a
// flush that lists such a prefix in writers.
package wire
