package ops

import (
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/internal/service/wire"
)

func TestStoredTimesCanBeGivenBack(t *testing.T) {
	const second, day, in1960, in2020 = 1e9, 86400e9, -315619200e9, 1577836800e9
	for _, c := range []struct {
		clock timestamp.Clock
		given string
		want  []int64 // nil if they are refused
	}{
		{timestamp.Clock{Unit: timestamp.Plain, Last: 9}, "5 1577836800000000000", []int64{5, in2020}},
		{timestamp.Clock{Unit: timestamp.Seconds, First: in2020, Last: in2020}, "1577836800 1577836800000000000", []int64{in2020, in2020}},
		{timestamp.Clock{Unit: timestamp.Seconds, First: in2020, Last: in2020}, "1577836800000000", nil},
		{timestamp.Clock{Unit: timestamp.Date, First: in1960, Last: in2020}, "-315619200000000000 86400000000000 5000000000 0", []int64{in1960, day, 5 * second, 0}},
		{timestamp.Clock{Unit: timestamp.Seconds, First: in1960, Last: in2020}, "5 1577836800", []int64{5 * second, in2020}},
		{timestamp.Clock{Unit: timestamp.Seconds, First: in1960, Last: in2020}, "1577836800 1577836800000000000", nil},
		{timestamp.Clock{Unit: timestamp.Seconds, Last: day}, "1500000001 86400000000000", []int64{1500000001, day}},
		{timestamp.Clock{Unit: "ms", Last: day}, "86400000", []int64{day}},
	} {
		texts := wire.IntsOrTexts{Texts: strings.Fields(c.given)}
		ints, _ := wholeNumbers(texts)
		for _, given := range []wire.IntsOrTexts{texts, {Ints: ints}} {
			got, err := parseTimes(c.clock, given, "")
			if (err != nil) != (c.want == nil) || err == nil && !slices.Equal(got, c.want) {
				t.Errorf("%+v on %+v gave %v, %v; want %v", given, c.clock, got, err, c.want)
			}
		}
	}
}
