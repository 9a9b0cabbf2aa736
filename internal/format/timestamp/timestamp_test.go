package timestamp

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	plain   = Clock{Plain, 0, -1}
	unix    = Clock{Plain, 1082040961, 1098777142}
	years   = Clock{Plain, 1990, 2020}
	dates   = Clock{Unit: Date}
	seconds = Clock{Unit: Seconds}
	millis  = Clock{Unit: Millis}
	units   = []Unit{Plain, Date, Seconds, Millis, Micros, Nanos}
)

func wantError(t *testing.T, input any, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("%q: got the error %v, want one with %q", input, err, text)
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct {
		text  string
		clock Clock
		want  int64
	}{
		{"-9223372036854775808", plain, math.MinInt64},
		{"+9223372036854775807", plain, math.MaxInt64},
		{" 36.0 ", plain, 36},
		{"1e3", plain, 1000},
		{"\u22127", plain, -7},
		{"1.082040961000000000e+09", plain, 1082040961},
		{"1.082040961E+09", plain, 1082040961},
		{"1.082e+09", plain, 1082000000},
		{"1082040961.123456789", seconds, 1082040961123456789},
		{"1082040961,5", dates, 1082040961500000000},
		{"1.234", seconds, 1234000000},
		{".5", millis, 500000},
		{"5e-3", seconds, 5000000},
		{"0.0000000019", seconds, 1},
		{"-0.0000000011", seconds, -2},
		{"-1e-30", seconds, -1},
		{"-0.9999999999", seconds, -1000000000},
		{"-1.5", Clock{Unit: Nanos}, -2},
		{"-9223372036.854775808", seconds, math.MinInt64},
		{"2024", seconds, 2024000000000},
		{"2004-04-15T14:56:01Z", unix, 1082040961},
	} {
		if got, err := ParseAll([]string{c.text}, "", c.clock); err != nil || got[0] != c.want {
			t.Errorf("%q on %v: got %v, %v, want %d", c.text, c.clock, got, err, c.want)
		}
	}
}

func TestDates(t *testing.T) {
	for want, texts := range map[string][]string{
		"2024-01-31": {
			"2024-01-31", "2024/1/31", "2024.01.31", "31/01/2024", "1/31/2024", "31.01.2024", "31. 1. 2024", "31-01-2024", "1/31/24",
			"31-Jan-24", "31JAN2024", "Jan 31, 2024", "Jan. 31 2024", "January 31st, 2024", "Wednesday, 31 January 2024", "2024-Jan-31",
			"Wed 1/31/2024", "2024-01-31 12:00 AM", "2024-01-30T24:00:00", "2024-01-31Z", "2024-01-30T19:00-05",
		},
		"2024-01-31T13:05:09Z": {
			"2024-01-31T13:05:09", "2024-01-31 13:05:09 UTC", "2024-01-31t14:05:09+01:00", "20240131T130509Z", "1/31/2024, 1:05:09\u202fPM",
			"Wed, 31 Jan 2024 13:05:09 GMT", "Wed Jan 31 13:05:09 2024", "Wed Jan 31 18:35:09 +0530 2024", "31/Jan/2024:06:05:09 -0700",
			"2024-01-31 14:05:09 +0100 CET", "Wed Jan 31 2024 14:05:09 GMT+0100 (Central European Time)", "Jan 31, 2024 at 1:05:09 p.m.",
		},
		"2024-01-31T12:00:00Z":           {"2024-01-31 12 PM", "2024-01-31T12:00"},
		"1969-12-31T23:59:59.25Z":        {"1969-12-31 23:59:59,25", "12/31/69 23:59:59.2500000009"},
		"2068-02-01":                     {"01.02.68"},
		"2024-03-03":                     {"3/3/2024"},
		"2024-01-02":                     {"Tue 01/02/2024"},
		"2262-04-11T23:47:16.854775807Z": {"2262-04-11T23:47:16.854775807"},
	} {
		for _, text := range texts {
			if got, err := ParseAll([]string{text}, "", dates); err != nil || string(Append(nil, got[0], Date)) != want {
				t.Errorf("%q: got %v, %v, want %s", text, got, err, want)
			}
		}
	}
}

func TestDayAndMonthOrder(t *testing.T) {
	for _, c := range []struct {
		texts string
		order Order
		want  string
	}{
		{"01/02/2024 13/02/2024", "", "2024-02-01 2024-02-13"},
		{"01/02/2024 02/13/2024 12/01/1969", "", "2024-01-02 2024-02-13 1969-12-01"},
		{"01/02/2024", DayFirst, "2024-02-01"},
		{"01/02/2024 2024-03-04 03.04.2024 5-Jun-2024", MonthFirst, "2024-01-02 2024-03-04 2024-03-04 2024-06-05"},
		{"24-01-31", DayFirst, "2031-01-24"},
	} {
		times, err := ParseAll(strings.Fields(c.texts), c.order, dates)
		var got []string
		for _, v := range times {
			got = append(got, string(Append(nil, v, Date)))
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, %v, want %s", c.texts, got, err, c.want)
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		texts string // separated by |
		order Order
		clock Clock
		want  string
	}{
		{"", "", plain, "missing time"},
		{"NaT", "", dates, `missing time: found "NaT"`},
		{"9223372036854775808", "", plain, "64 bits"},
		{"-9223372036854775808.1", "", plain, "64 bits"},
		{"1e999", "", plain, "64 bits"},
		{"1.08204E+09", "", plain, "lost digits"},
		{"1E+09", "", plain, "lost digits"},
		{"1.08204e+09", "", plain, "lost digits"},
		{"1,082,040,961", "", plain, "thousands separator"},
		{"7|1,000", "", plain, `in:1: the time "1,000" seems to have a thousands separator`},
		{"1,5|1.234", "", seconds, `in:1: the time "1.234" seems`},
		{"1|1.5", "", plain, `in:1: the time "1.5" is not a whole number, and the graph's times are plain integers; import the graph with ‹time_unit=s›`},
		{"1.00000000001", "", plain, "not a whole number"},
		{"2024-01-31", "", years, "‹time_unit=s›"},
		{"2024-01-31", "", plain, "‹time_unit=s›"},
		{"2024-01-31 00:00:00.5", "", unix, "fraction of a second"},
		{"2024-01-31|20240131", "", dates, `in:1: the time "20240131" is ambiguous`},
		{"1|1706659200000|2", "", seconds, `in:1: the time "1706659200000" in the unit s is outside`},
		{"-9223372036.854775809", "", seconds, `"-9223372036.854775809" in the unit s is outside`},
		{"3/3/2024|01/02/2024", "", dates, `in:1: ambiguous date "01/02/2024"`},
		{"01.02.2024|01/02/2024", "", dates, "ambiguous date"},
		{"24-01-31", "", dates, "its year may be first"},
		{"13/01/2024|01/13/2024", "", dates, `in:1: the time "01/13/2024" has its month first, but "13/01/2024" at in:0`},
		{"01.02.2024|01/13/2024", "", dates, "pass ‹date_order=mdy›"},
		{"13/01/2024", MonthFirst, dates, "you passed ‹date_order=mdy›"},
		{"01/13/2024", DayFirst, dates, "you passed ‹date_order=dmy›"},
		{"1", "ymd", dates, "unknown date order"},
		{"1", "", Clock{Unit: "h"}, "unknown time unit"},
		{"2023-02-29", "", dates, "day that does not exist"},
		{"13/13/2024", "", dates, "day that does not exist"},
		{"2024-01-31 24:01", "", dates, "time of day"},
		{"2024-01-31 13:00 PM", "", dates, "time of day"},
		{"Mon 2024-01-31", "", dates, "weekday"},
		{"2024-01-31 10:00 EST", "", dates, "unknown zone"},
		{"9999-12-31", "", dates, "outside the range"},
		{"2262-04-11T23:47:16.854775808", "", dates, "outside the range"},
		{"10:30", "", dates, "neither a number nor a date"},
		{"Jan 2024", "", dates, "neither a number nor a date"},
		{"2024-01-31 5", "", dates, "neither a number nor a date"},
	} {
		column := Column{Order: c.order, Place: func(at int64) string { return fmt.Sprint("in:", at) }}
		var err error
		for i, text := range strings.Split(c.texts, "|") {
			if _, _, err = column.Parse([]byte(text), int64(i)); err != nil {
				break
			}
		}
		if err == nil {
			_, err = column.Converter(c.clock)
		}
		wantError(t, c.texts, err, c.want)
	}
}

func TestChoose(t *testing.T) {
	for texts, want := range map[string]Unit{"": Plain, "1 36.0 1e3": Plain, "1 0.5": Seconds, "0.5 2024-01-31 1": Date} {
		columns := []*Column{nil}
		for text := range strings.FieldsSeq(texts) {
			c := &Column{}
			if _, _, err := c.Parse([]byte(text), 0); err != nil {
				t.Fatal(err)
			}
			columns = append(columns, c)
		}
		if got := Choose(columns...); got != want {
			t.Errorf("%s: got %q, want %q", texts, got, want)
		}
	}
}

func TestSpans(t *testing.T) {
	for _, c := range []struct {
		text  string
		clock Clock
		want  time.Duration
		fault string
	}{
		{"5", years, 5, ""},
		{"1.5", dates, 1500 * time.Millisecond, ""},
		{"250", millis, 250 * time.Millisecond, ""},
		{"1h30m", seconds, 90 * time.Minute, ""},
		{"2w 1.5d 250ms", dates, 372*time.Hour + 250*time.Millisecond, ""},
		{"7d", unix, 7 * 86400, ""},
		{"7d", years, 0, "‹time_unit=s›"},
		{"250ms", unix, 0, "fraction of a second"},
		{"1.5", years, 0, "not a whole number"},
		{"1,000", years, 0, "thousands separator"},
		{"0s", dates, 0, "above zero"},
		{"-5", years, 0, "above zero"},
		{"", dates, 0, "neither"},
		{"1M", dates, 0, "neither"},
		{"1h30", dates, 0, "neither"},
		{"10000w10000w", dates, 0, "64 bits"},
	} {
		got, err := ParseSpan(c.text, c.clock)
		if c.fault != "" {
			wantError(t, c.text, err, c.fault)
		} else if err != nil || got != int64(c.want) {
			t.Errorf("%q: got %d, %v, want %d", c.text, got, err, c.want)
		}
	}
}

func TestAppendParsesBack(t *testing.T) {
	if got := string(Append([]byte("10 "), -50_000_000, Seconds)); got != "10 -0.05" {
		t.Errorf("got %q", got)
	}
	rng := rand.New(rand.NewPCG(1, 2))
	times := []int64{0, 1, -1, math.MinInt64, math.MaxInt64}
	for range 2000 {
		round := int64(math.Pow10(rng.IntN(13)))
		times = append(times, int64(rng.Uint64())>>rng.IntN(64)/round*round)
	}
	for _, unit := range units {
		var texts []string
		for _, v := range times {
			texts = append(texts, string(Append(nil, v, unit)))
		}
		if got, err := ParseAll(texts, "", Clock{Unit: unit}); err != nil || !slices.Equal(got, times) {
			t.Errorf("the unit %q: the times changed, %v", unit, err)
		}
	}
}

// FuzzParse compares numbers with exact arithmetic, and dates with the standard library where that knows the form.
func FuzzParse(f *testing.F) {
	for i, text := range []string{"-1.25e-3", "2024-01-31T13:05:09.5+01:00", "Wed Jan 31 1:05 PM 2024", "1/2/24", "20240131T1305Z"} {
		f.Add(text, byte(i+1))
	}
	f.Fuzz(func(t *testing.T, text string, pick byte) {
		unit := units[int(pick)%len(units)]
		got, err := ParseAll([]string{text}, DayFirst, Clock{Unit: unit})
		if err != nil {
			return
		}
		if exact, ok := new(big.Rat).SetString(strings.Replace(text, ",", ".", 1)); ok {
			exact.Mul(exact, big.NewRat(unit.scale(), 1))
			if want := new(big.Int).Div(exact.Num(), exact.Denom()); want.Cmp(big.NewInt(got[0])) != 0 {
				t.Errorf("%q in %q: got %d, want %v", text, unit, got[0], want)
			}
		} else if want, err := time.Parse(time.RFC3339Nano, text); err == nil && want.UnixNano() != got[0] {
			t.Errorf("%q: got %d, want %v", text, got[0], want)
		}
	})
}

func FuzzParseSpan(f *testing.F) {
	f.Add("1h30m0.5s")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseSpan(text, seconds)
		want, wantErr := time.ParseDuration(text)
		if err == nil && (got <= 0 || wantErr == nil && !strings.Contains(text, ".") && got != int64(want)) {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	})
}

func TestOneDateOrAList(t *testing.T) {
	for text, want := range map[string]bool{
		"June 1, 2004": true, "June 31, 2004": true, "Wed, 31 Jan 2024 13:05:09 GMT": true, "1/31/2024, 1:05 PM": true,
		"1,2,2024": false, "10,11,12": false, "2024-01-01,2024-01-02": false, "2024-01-01,1700000000": false,
		"2024-01-01T10:00:00,2024-01-02": false, "2024-01-01 10:00:00,2024-01-02 10:00:00": false,
		"1 Jun 2004,2 Jun 2004": false, `"June 1, 2004","June 2, 2004"`: false,
	} {
		if IsOneDate(text) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestSeedsOnAnotherScaleAreRefused(t *testing.T) {
	seconds, millis := Clock{Plain, 1704067200, 1714067200}, Clock{Plain, 1704067200e3, 1714067200e3}
	for _, c := range []struct {
		clock       Clock
		seeds, want string
	}{
		{seconds, "1704067250000 1704067260000", "1,000 times too large for Unix time in the unit s"},
		{seconds, "1704067250000000000", "a billion times too large"},
		{seconds, "1704067", "1,000 times too small"},
		{seconds, "20240101 20240301", "looks like a date"},
		{millis, "1704067250", "1,000 times too small for Unix time in the unit ms"},
		{Clock{Millis, 1704067200e9, 1714067200e9}, "1704067250.5", "1,000 times too small"},
		{Clock{Plain, 0, 1714067200}, "1704067250000", "1,000 times too large"},
		{seconds, "1600000000 1700000000", ""},
		{seconds, "1704067 1704067250", ""},
		{seconds, "0", ""},
		{seconds, "1000000000000", ""},
		{seconds, "1099511627775", ""},
		{seconds, "9223372036854775807", ""},
		{Clock{Plain, 0, 1714067200}, "1704067", ""},
		{Clock{Plain, 1000, 2000}, "1500000", ""},
		{Clock{Plain, 20200101, 20240101}, "20230101", ""},
	} {
		_, err := ParseAll(strings.Fields(c.seeds), "", c.clock)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %v: got %v, want %q", c.seeds, c.clock, err, c.want)
		}
	}
}
