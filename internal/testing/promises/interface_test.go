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
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/cli"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/tensor"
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
	promised := slices.Clone(have)
	for _, name := range unpromised() {
		within := func(line string) bool { return strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+".") }
		if !slices.ContainsFunc(have, within) {
			t.Errorf("unpromised.txt has %s, which does not exist", name)
		}
		promised = slices.DeleteFunc(promised, within)
	}
	holdTo(t, "go", promised)
}

// unpromised lists the exported Go names that only Ladle's own packages need.
func unpromised() []string {
	lines := linesOf(string(must(os.ReadFile("testdata/interface/unpromised.txt"))))
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" || line[0] == '#' })
}

// userDocs returns the text of the manual and of the Go examples that it points to.
func userDocs() string {
	var all strings.Builder
	for _, pattern := range []string{"README.md", "docs/guide/*.md", "docs/reference/*.md", "*/example_test.go"} {
		for _, path := range must(filepath.Glob("../../../" + pattern)) {
			all.Write(must(os.ReadFile(path)))
		}
	}
	return all.String()
}

var (
	// Such as store.Open, or store.Options.ReadOnly.
	inPackage = regexp.MustCompile(`(?:^|[^\w./])((?:store|graph|tables|tensor|replay|mutlog|text|loader|tokenizer|segtree|mirror)(?:\.[A-Z]\w*)+)`)
	// Such as Tx.Expect in backquotes.
	ofType = regexp.MustCompile("`([A-Z]\\w+\\.[A-Z]\\w*)`")
)

func TestTheInterfaceRecordHasTheGoThatTheManualShows(t *testing.T) {
	docs := userDocs()
	recorded := "\n" + string(must(os.ReadFile("testdata/interface/go.txt")))
	for _, found := range inPackage.FindAllStringSubmatch(docs, -1) {
		if !strings.Contains(recorded, "\n"+found[1]+" ") {
			t.Errorf("the manual shows %s, which the record lacks", found[1])
		}
	}
	for _, found := range ofType.FindAllStringSubmatch(docs, -1) {
		if !strings.Contains(recorded, "."+found[1]+" ") {
			t.Errorf("the manual shows %s, which the record lacks", found[1])
		}
	}
}

func describe(o types.Object) (lines []string) {
	if c, ok := o.(*types.Const); ok {
		return []string{fmt.Sprintf(" %s = %s", spell(c.Type()), c.Val().ExactString())}
	} else if _, isType := o.(*types.TypeName); !isType {
		return []string{" " + spell(o.Type())}
	}
	if s, isStruct := o.Type().Underlying().(*types.Struct); isStruct {
		lines = append(fieldsOf(s), " struct")
	} else if isSealed(o.Type()) {
		lines = []string{" sealed interface"}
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

// isSealed reports whether a type is an interface that only its own package can implement.
func isSealed(t types.Type) bool {
	i, isInterface := t.Underlying().(*types.Interface)
	return isInterface && slices.ContainsFunc(slices.Collect(i.Methods()), func(m *types.Func) bool { return !m.Exported() })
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
		have = slices.Concat(have, []string{r.Name}, requestKeys(r.Name+" request", r.Request), keysOf(r.Name+" reply", r.Reply))
	}
	have = slices.Concat(have, requestKeys("any options", reflect.TypeFor[wire.CallOptions]()), keysOf("any error", reflect.TypeFor[wire.Error]()))
	have = slices.DeleteFunc(have, func(line string) bool { return strings.HasPrefix(line, "any options.verbatim ") }) // only the command sets it
	for _, key := range inputKeys() {
		have = append(have, "any input."+key)
	}
	holdTo(t, "routes", have)
}

// requestKeys lists keys as the service's decoder finds them, which needs no tags.
func requestKeys(path string, t reflect.Type) (lines []string) {
	switch t {
	case reflect.TypeFor[ops.Input]():
		return []string{path + " input"}
	case reflect.TypeFor[ops.Array](), reflect.TypeFor[ops.GivenArray](), reflect.TypeFor[tensor.Array]():
		return []string{path + " array"}
	case reflect.TypeFor[wire.IntsOrTexts]():
		return []string{path + "[] int", path + "[] string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return requestKeys(path, t.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		return requestKeys(path+"[]", t.Elem())
	case reflect.Struct:
		for _, f := range wire.Fields(t) {
			lines = append(lines, requestKeys(path+"."+f.Key, f.Type)...)
		}
		return lines
	}
	return keysOf(path, t)
}

// inputKeys takes the keys of an input from the decoder's refusal of an unknown one.
func inputKeys() []string {
	d := wire.FromJSON([]byte(`{"unknown": 0}`))
	d.Decode(new(ops.Input))
	_, keys, _ := strings.Cut(d.End().Error(), "the keys are: ")
	return strings.Split(keys, ", ")
}

// keysOf lists the keys of a reply, as encoding/json finds them.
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
