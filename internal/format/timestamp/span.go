package timestamp

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode"

	"github.com/ladle/ladle/internal/format/table"
)

// These errors continue a sentence about a span.
var (
	errNoSpan   = errors.New("is neither a number nor a length of time such as 90s, 15m, 12h, 7d, 2w, 1h30m or 250ms")
	errLongSpan = errors.New("does not fit in 64 bits, which hold 292 years of nanoseconds")
)

var suffixes = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour,
}

// ParseSpan converts a positive length of time: a bare number in the clock's unit, which is seconds for Date, or
// numbers with suffixes, as in 90s, 15m, 12h, 7d, 2w, 1h30m and 250ms.
func ParseSpan(text string, clock Clock) (int64, error) {
	if err := clock.check(); err != nil {
		return 0, err
	}
	span, err := parseSpan(bytes.TrimSpace([]byte(text)), clock)
	if err == nil && span <= 0 {
		err = errors.New("must be above zero")
	}
	if err != nil {
		return 0, fmt.Errorf("the span %s %w", table.Quote(text), err)
	}
	return span, nil
}

func parseSpan(text []byte, clock Clock) (int64, error) {
	if d, ok := table.ParseDecimal(text); ok {
		span, isWhole, err := scaled(d, clock.Unit.scale())
		if err == nil && clock.Unit == Plain && !isWhole {
			err = errors.New("is not a whole number, and the graph's times are plain integers; " + plainAdvice)
		}
		return span, err
	}
	nanos, err := sumTerms(text)
	switch {
	case err != nil || clock.Unit != Plain:
		return nanos, err
	case !clock.likeUnix():
		return 0, errors.New("has a unit, and " + clock.unlikeUnix() + "; give a bare number, or " + plainAdvice)
	case nanos%billion != 0:
		return 0, errors.New("has a fraction of a second, and the graph's times are plain integers; " + plainAdvice)
	}
	return nanos / billion, nil
}

// sumTerms adds up numbers with suffixes, in nanoseconds.
func sumTerms(text []byte) (sum int64, err error) {
	for {
		amount := text[:len(text)-len(bytes.TrimLeft(text, "0123456789."))]
		text = bytes.TrimLeft(text[len(amount):], " ")
		suffix := text[:len(text)-len(bytes.TrimLeftFunc(text, unicode.IsLetter))]
		text = bytes.TrimLeft(text[len(suffix):], " ")
		d, ok := table.ParseDecimal(amount)
		unit := suffixes[string(suffix)]
		if !ok || unit == 0 {
			return 0, errNoSpan
		}
		term, _, err := scaled(d, int64(unit))
		if err != nil || term > math.MaxInt64-sum {
			return 0, errLongSpan
		}
		sum += term
		if len(text) == 0 {
			return sum, nil
		}
	}
}

func scaled(d table.Decimal, scale int64) (product int64, isWhole bool, err error) {
	var marks table.Marks
	marks.Add(d, d.Whole, 0)
	if _, err := marks.Check(); err != nil {
		return 0, false, table.ErrGrouped
	}
	n, isWhole, ok := evaluate(d)
	if !ok || !n.fits(scale) {
		return 0, false, errLongSpan
	}
	return n.times(scale), isWhole, nil
}
