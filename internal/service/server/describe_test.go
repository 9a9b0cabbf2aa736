package server

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/reference/routes.md")

func TestTheManualListsTheRoutes(t *testing.T) {
	const path, heading = "../../../docs/reference/routes.md", "\n## "
	have, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page, _, _ := strings.Cut(string(have), heading)
	for _, r := range describeRoutes().Routes {
		page += fmt.Sprintf("%s%s\n\n%s", heading, r.Name, r.Summary)
		for _, trait := range []struct {
			has  bool
			text string
		}{{r.Writes, " Writes."}, {r.Joins, " Joins transactions."}, {r.Streams, " Streams."}} {
			if trait.has {
				page += trait.text
			}
		}
		page += fmt.Sprintf("\n\n- Request: `{%s}`\n- Reply: `{%s}`\n", strings.Join(r.Request, ", "), strings.Join(r.Reply, ", "))
	}
	if *update {
		err = os.WriteFile(path, []byte(page), 0o644)
	} else if page != string(have) {
		t.Error("docs/reference/routes.md is out of date; run: go test ./internal/service/server -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
