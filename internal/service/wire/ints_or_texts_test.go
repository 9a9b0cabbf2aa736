package wire

import (
	"reflect"
	"testing"
)

func TestIntegersStayIntegers(t *testing.T) {
	for message, want := range map[string]IntsOrTexts{
		`[]`:                        {Ints: []int64{}},
		`[7, -1, 9007199254740993]`: {Ints: []int64{7, -1, 9007199254740993}},
		`{"dtype": "uint8", "shape": [2], "data": "AQI="}`: {Ints: []int64{1, 2}},
		`["007", "7"]`:              {Texts: []string{"007", "7"}},
		`[1, "a", 2]`:               {Texts: []string{"1", "a", "2"}},
		`[1, 18446744073709551615]`: {Texts: []string{"1", "18446744073709551615"}},
	} {
		var got IntsOrTexts
		d := FromJSON([]byte(message))
		d.Decode(&got)
		if err := d.End(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %#v, %v", message, got, err)
		}
	}
	for _, message := range []string{`[1.5]`, `[true]`, `[[1]]`, `"7"`, `7`} {
		d := FromJSON([]byte(message))
		d.Decode(new(IntsOrTexts))
		if d.End() == nil {
			t.Errorf("%s was taken", message)
		}
	}
}
