package powercut

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const traced = "openat,pwrite64,write,ftruncate,fsync,fdatasync,linkat,renameat,renameat2,unlinkat"

var (
	callStart  = regexp.MustCompile(`^(\w+)\(`)
	described  = regexp.MustCompile(`^(\d+)<([^>]*)>`) // a descriptor, with its path
	lastNumber = regexp.MustCompile(`, (\d+)\)$`)
)

// A parser follows the names in one folder, to tell which file each call is about.
type parser struct {
	path  string
	files map[string]int // by path
	count int
	calls []call
}

func unescape(s string) []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(s, `\x`, "")) // the replay of the whole shows any fault
	return b
}

// parse takes each call where it returned, and so leaves out those that failed.
func (p *parser) parse(trace string) error {
	unfinished := map[string]string{} // by thread
	for line := range strings.Lines(trace) {
		thread, line, _ := strings.Cut(line, " ")
		line = strings.TrimSpace(line)
		if start, cut := strings.CutSuffix(line, " <unfinished ...>"); cut {
			unfinished[thread] = start
			continue
		}
		if strings.HasPrefix(line, "<... ") {
			_, rest, _ := strings.Cut(line, "resumed>")
			line = unfinished[thread] + rest
		}
		m, result := callStart.FindStringSubmatch(line[:min(len(line), 32)]), strings.LastIndex(line, " = ")
		if m == nil || result < 0 || strings.HasPrefix(line[result:], " = -1") {
			continue
		}
		if err := p.take(m[1], strings.TrimSpace(line[len(m[0]):result])); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) take(name, args string) (err error) {
	quoted := strings.Split(args, `"`)
	text := func(i int) string { return filepath.Clean(string(unescape(quoted[2*i+1]))) }
	switch name {
	case "openat":
		if _, there := p.files[text(0)]; !there && strings.Contains(args, "O_CREAT") {
			p.count++
			p.bind(text(0), p.count)
		}
	case "linkat":
		p.bind(text(1), p.files[text(0)])
	case "renameat", "renameat2":
		p.bind(text(1), p.files[text(0)])
		p.bind(text(0), 0)
	case "unlinkat":
		p.bind(text(0), 0)
	default:
		return p.takeWrite(name, args, quoted)
	}
	return nil
}

func (p *parser) bind(path string, file int) {
	if p.files[path] = file; file == 0 {
		delete(p.files, path)
	}
	if path == p.path {
		p.calls = append(p.calls, call{what: names, file: file})
	}
}

func (p *parser) takeWrite(name, args string, quoted []string) (err error) {
	m := described.FindStringSubmatch(args[:min(len(args), 8192)])
	if m == nil || strings.HasPrefix(args[len(m[0]):], "(deleted)") { // its path may be another file's by now
		return nil
	}
	path := string(unescape(m[2]))
	c, isSync := call{file: p.files[path]}, name == "fsync" || name == "fdatasync"
	if len(quoted) == 3 && (c.file != 0 || m[1] == "1") {
		c.data = unescape(quoted[1])
	}
	switch {
	case name == "write" && m[1] == "1":
		c.what = prints
	case isSync && path == filepath.Dir(p.path):
		c.what = syncsFolder
	case c.file == 0 || name == "write": // a Ladle file is written only by offset
		return nil
	case isSync:
		c.what = syncs
	default:
		number := lastNumber.FindStringSubmatch(args[max(0, len(args)-24):])
		if number == nil {
			return fmt.Errorf("cannot read %s(%.100s", name, args)
		}
		c.offset, err = strconv.Atoi(number[1])
		c.what = map[string]action{"pwrite64": writes, "ftruncate": resizes}[name]
	}
	p.calls = append(p.calls, c)
	return err
}
