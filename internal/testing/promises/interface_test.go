package promises

import (
	"bytes"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/cli"
	"github.com/ladle/ladle/internal/ops"
)

var record = flag.Bool("record", false, "add what is new in the public interface to testdata/interface")

// holdTo compares what users can rely on with its record, which has a line for each thing and only grows.
func holdTo(t *testing.T, name string, have []string) {
	path := "testdata/interface/" + name + ".txt"
	recorded := linesOf(string(must(os.ReadFile(path))))
	for _, line := range recorded {
		if !slices.Contains(have, line) {
			t.Errorf("programs may rely on this, which has gone or changed: %s", line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(recorded, have))))
	if *record {
		write(path, []byte(strings.Join(all, "\n")+"\n"))
	} else if fresh := slices.DeleteFunc(all, func(line string) bool { return slices.Contains(recorded, line) }); len(fresh) > 0 {
		t.Errorf("to keep these for good, run go test ./internal/testing/promises -run Interface -record:\n%s", strings.Join(fresh, "\n"))
	}
}

func TestTheGoInterface(t *testing.T) {
	// With the Makefile's flags, so as to share what is compiled.
	list := exec.CommandContext(t.Context(), "go", "list", "-trimpath", "-export", "-deps", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", "../../../cmd/ladle")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	compiled, public := map[string]string{}, []string{}
	for line := range strings.Lines(string(must(list.Output()))) {
		words := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		compiled[words[0]] = words[2]
		if strings.HasPrefix(words[0], "github.com/ladle/ladle/") && !strings.Contains(words[0], "/internal/") && words[1] != "main" {
			public = append(public, words[0])
		}
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var have []string
	for _, path := range public {
		scope := must(from.Import(path)).Scope()
		for _, name := range scope.Names() {
			if o := scope.Lookup(name); o.Exported() {
				for _, line := range describe(o) {
					have = append(have, o.Pkg().Name()+"."+name+line)
				}
			}
		}
	}
	holdTo(t, "go", have)
}

func describe(o types.Object) (lines []string) {
	if c, ok := o.(*types.Const); ok {
		return []string{fmt.Sprintf(" %s = %s", spell(c.Type()), c.Val().ExactString())}
	} else if _, isType := o.(*types.TypeName); !isType {
		return []string{" " + spell(o.Type())}
	}
	if s, isStruct := o.Type().Underlying().(*types.Struct); isStruct {
		lines = append(fieldsOf(s), " struct")
	} else { // an interface is one line, since a further method breaks what implements it
		lines = []string{" " + spell(o.Type().Underlying())}
	}
	for m := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if m.Obj().Exported() {
			lines = append(lines, "."+m.Obj().Name()+" "+spell(m.Type()))
		}
	}
	return lines
}

func fieldsOf(s *types.Struct) (lines []string) {
	for f := range s.Fields() {
		if f.Exported() {
			lines = append(lines, "."+f.Name()+" "+spell(f.Type()))
		} else if inner, isStruct := f.Type().Underlying().(*types.Struct); isStruct && f.Embedded() {
			lines = append(lines, fieldsOf(inner)...)
		}
	}
	return lines
}

var parameterName = regexp.MustCompile(`(\(|, )\w+ `)

func spell(t types.Type) string {
	return parameterName.ReplaceAllString(types.TypeString(t, (*types.Package).Name), "$1")
}

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z-]+)?)  +[A-Z]`)
	usageLine   = regexp.MustCompile(`(?m)^Usage:\n  ladle (.*?)(?: \[flags\])?$`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z0-9-]+)( \S+)? +(.*)`)
	choices     = regexp.MustCompile(`: ([a-z0-9, -]+?)(?: \(default ([^)]+)\))?$`)
	wrapped     = regexp.MustCompile(`\n {10,}`)
)

func TestTheCommandsInterface(t *testing.T) {
	help := func(command string) string {
		var out bytes.Buffer
		cli.Run(t.Context(), strings.Fields("help "+command), nil, &out, &out)
		return wrapped.ReplaceAllString(out.String(), " ")
	}
	var have []string
	for _, c := range commandLine.FindAllStringSubmatch(help(""), -1) {
		text := help(c[1])
		have = append(have, usageLine.FindStringSubmatch(text)[1])
		for _, f := range flagLine.FindAllStringSubmatch(text, -1) {
			name := c[1] + " " + f[2]
			have = append(have, name+map[bool]string{true: " VALUE"}[f[3] != ""])
			if f[1] != "" {
				have = append(have, name+" is "+f[1])
			}
			if words := choices.FindStringSubmatch(f[4]); words != nil && f[3] == " WORD" {
				for word := range strings.SplitSeq(words[1], ", ") {
					have = append(have, name+" "+word+map[bool]string{true: ", the default"}[word == words[2]])
				}
			}
		}
	}
	holdTo(t, "commands", have)
}

// The commands print these replies too.
func TestTheRoutesInterface(t *testing.T) {
	var have []string
	for _, r := range ops.Routes() {
		have = slices.Concat(have, []string{r.Name}, keysOf(r.Name+" request", r.Request), keysOf(r.Name+" reply", r.Reply))
	}
	holdTo(t, "routes", have)
}

func keysOf(path string, t reflect.Type, within ...reflect.Type) (lines []string) {
	if slices.Contains(within, t) {
		return nil
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Pointer:
		return keysOf(path, t.Elem(), within...)
	case reflect.Slice, reflect.Array, reflect.Map:
		return keysOf(path+"[]", t.Elem(), within...)
	case reflect.Struct:
		for f := range t.Fields() {
			if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key == "" && f.Anonymous {
				lines = append(lines, keysOf(path, f.Type, within...)...)
			} else if key != "" && key != "-" {
				inner := keysOf(path+"."+key, f.Type, within...)
				if inner == nil {
					inner = []string{path + "." + key}
				}
				lines = append(lines, inner...)
			}
		}
		return lines
	}
	return []string{path + " " + strings.Trim(t.Kind().String(), "u0123456789")}
}
