package edgefile

import (
	"strings"
	"testing"
)

func TestNodeTypesChooseColumns(t *testing.T) {
	for _, c := range []struct{ src, dst, text, want, note string }{
		{"item", "user", "user,item\nann,tea\n", "tea>ann", `from column 2 ("item") to column 1 ("user")`},
		{"customer", "product", "Product_ID,CustomerId\ntea,ann\n", "ann>tea", "took line 1 as the header"},
		{"grid", "start", "src,dst,start_id,grid_id\n1,2,3,4\n", "4>3", ""},
		{"user", "shop", "shop,user_name,user\nlidl,Ann,7\n", "7>lidl", ""},
		{"user", "user_id", "user_id,user\n1,2\n", "2>1", ""},
		{"user", "user", "item,user\ntea,ann\n", "ann>tea", ""},
		{"a", "b", "b,a\n1,2\n", "2>1", ""},
		{"a", "b", "b,a\na,c\n", "b>a a>c", "as an edge"},
		{"item", "buyer", "user,item\nann,tea\n", "ann>tea", `column 2 ("item") as ids of the type "buyer", though it is named like "item"`},
	} {
		got, info, err := read(t, strings.NewReader(c.text), Options{Types: [2]string{c.src, c.dst}})
		if err != nil || got.String() != c.want || !strings.Contains(strings.Join(info.Notes, "\n"), c.note) {
			t.Errorf("%q from %s to %s: got %q, %q, %v; want %q, %q", c.text, c.src, c.dst, got, info.Notes, err, c.want, c.note)
		}
	}
}
