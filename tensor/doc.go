// Package tensor stores N-dimensional arrays, and reads them in place.
package tensor
