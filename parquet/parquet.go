// Package parquet lets package graph read and write Parquet files. It is apart from that because it links Apache
// Arrow, which makes a program much larger. Import it for its effect alone:
//
//	import _ "github.com/ladle/ladle/parquet"
package parquet

import _ "github.com/ladle/ladle/internal/format/parquet" // which registers itself with the table reader
