package graph

// resize returns s with length n. What lies past its old length is arbitrary.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		// Room for the next batch, which will be about as large.
		s = append(make([]T, 0, n+n/8), s...)
	}
	return s[:n]
}

// extend lengthens s by n arbitrary elements. It is resize for a slice that grows
// in many steps.
func extend[T any](s []T, n int) []T {
	n += len(s)
	if n > cap(s) {
		s = append(make([]T, 0, max(n, 2*len(s))), s...)
	}
	return s[:n]
}

func fill[T any](s []T, v T) {
	for i := range s {
		s[i] = v
	}
}

// countLeading counts the indexes below n for which holds is true, which must all come first. It is a galloping
// search, so its time follows the logarithm of the count.
func countLeading(n int, holds func(int) bool) int {
	lo, hi := 0, 1
	for hi <= n && holds(hi-1) {
		lo, hi = hi, 2*hi
	}
	for hi = min(hi-1, n); lo < hi; {
		if mid := (lo + hi) / 2; holds(mid) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}
