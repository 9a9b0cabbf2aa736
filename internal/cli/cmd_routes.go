package cli

import (
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/service/server"
	"github.com/ladle/ladle/store"
)

var routesCommand = command{
	name:    "routes",
	args:    "[ROUTE]",
	summary: "List the service's routes, with the keys of their requests and replies",
	details: "A request's keys mean what the flags of the matching command do, and a reply's are those that the\n" +
		"command prints with --json. ROUTE may be a kind, such as graph. A read-only service refuses the\n" +
		"routes that write. One that streams sends a file as its body.",
	example: "ladle routes graph/sample",
	setup: func(*flags) runner {
		return func(e *env, args []string) error {
			all := server.DescribeRoutes()
			if len(args) > 0 {
				all.Routes = slices.DeleteFunc(all.Routes, func(r server.ListedRoute) bool {
					return r.Name != args[0] && !strings.HasPrefix(r.Name, args[0]+"/")
				})
			}
			if len(all.Routes) == 0 {
				return errs.New(store.ErrNotFound, "there is no route %.40q", args[0])
			}
			return e.reply(all, func() {
				for _, r := range all.Routes {
					e.printRoute(r)
				}
			})
		}
	},
}

func (e *env) printRoute(r server.ListedRoute) {
	about := r.Summary
	if r.Writes {
		about += " It writes."
	}
	if r.Joins {
		about += " It joins transactions."
	}
	if r.Streams {
		about += " It streams."
	}
	e.printf("%s: %s", r.Name, about)
	e.printf("  request: {%s}", strings.Join(r.Request, ", "))
	e.printf("  reply:   {%s}", strings.Join(r.Reply, ", "))
}
