// Package cli is the ladle command. Each command parses its arguments, runs one
// operation of package ops, and prints the reply.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

// A command is one entry of the command line.
type command struct {
	name    string // "ls", "graph import"
	args    string // a word for each argument: [OPTIONAL], REPEATED...
	summary string
	details string
	example string
	// setup declares the flags, and returns the function that runs after parsing.
	setup func(*flags) runner
}

type runner func(e *env, args []string) error

// commands is in the order of the help.
func commands() []command {
	return slices.Concat([]command{
		graphImportCommand, graphLayoutCommand, graphDeleteCommand, graphAddNodesCommand, graphNodesCommand,
		graphStatsCommand, graphSampleCommand, graphBenchCommand, graphExportCommand, graphExportNodesCommand,
		graphImportTablesCommand, graphTablesCommand, graphColumnStatsCommand, graphRowsCommand,
		tensorImportCommand, tensorPublishCommand, tensorSetCommand, tensorMergeCommand, tensorDedupCommand, tensorTransposeCommand,
		tensorShowCommand, tensorGatherCommand, tensorLookupCommand, tensorLookupIDsCommand, tensorNextCodesCommand, tensorExportCommand,
		replayCreateCommand, replayCopyCommand, replayAddCommand, replayUpdateCommand, replaySetCommand, replayDeleteCommand,
		replaySampleCommand, replayGetCommand, replayStatsCommand, replayExportCommand,
		textImportCommand, textImportSplitsCommand, textUpdateCommand, textDeleteCommand, textRewindowCommand,
		textStatsCommand, textShowCommand, textSampleCommand, textExportCommand,
		textStorePredictionsCommand, textPredictionsCommand, textScoreCommand,
	}, stateCommands(), []command{
		filesCommand, lsCommand, inspectCommand, rmCommand, logCommand, diffCommand, tagCommand, rollbackCommand,
		gcCommand, expireCommand, compactCommand, backupCommand, checkCommand,
		pushCommand, pullCommand, pushesCommand, pruneCommand, serveCommand, routesCommand, uiCommand,
		completionCommand, versionCommand, transferCommand(),
	})
}

// env is what a command runs in.
type env struct {
	ctx     context.Context
	args    []string // as they were typed
	stdin   io.Reader
	stdout  *bufio.Writer
	stderr  io.Writer
	json    bool
	screen  bool // stdout is a terminal
	colours bool // and wants them
	wait    time.Duration
	tuning  store.Tuning
	// keepMarks leaves options as ‹key›, for the Python package to word.
	keepMarks bool
	replied   bool   // the one JSON object has been printed
	changed   string // says that a write is durable, for an error that follows it
}

func newEnv(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) *env {
	f, isFile := stdout.(*os.File)
	screen := isFile && term.IsTerminal(int(f.Fd()))
	return &env{
		ctx: ctx, stdin: stdin, stdout: bufio.NewWriterSize(patientWriter{ctx, stdout}, 64<<10), stderr: stderr,
		screen: screen, colours: screen && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
}

// Run runs the command that args spell, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	memory.TellCollector()
	e := newEnv(ctx, stdin, stdout, stderr)
	e.args = args
	// Known before parsing, so that a usage error is JSON too.
	e.json = slices.Contains(args, "--json")
	err := e.dispatch(args)
	if err == nil {
		if err = e.stdout.Flush(); err != nil {
			err = fmt.Errorf("cannot write the result: %w", err)
		}
	}
	if err != nil && e.changed != "" {
		fmt.Fprintln(e.stderr, "ladle:", printable(fmt.Sprintf("%s, but: %v", e.changed, err)))
		return 1
	}
	if err != nil {
		return e.fail(err)
	}
	return 0
}

func (e *env) dispatch(args []string) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error, please report it: %v", r)
		}
	}()
	if len(args) > 1 && args[0] == "--json" {
		args = slices.Concat(args[1:], args[:1])
	}
	switch {
	case len(args) == 0:
		printOverview(e.stderr, "")
		return usageError{message: "a command is needed"}
	case args[0] == completeVerb:
		for _, word := range e.complete(args[1:]) {
			fmt.Fprintln(e.stdout, word)
		}
		return nil
	case args[0] == "--version":
		args = append([]string{"version"}, args[1:]...)
	case args[0] == "help":
		args = slices.DeleteFunc(slices.Concat(args[1:], []string{"--help"}), func(arg string) bool { return arg == "--json" })
	}
	var verbs []string // of the kind that args[0] names
	for _, c := range commands() {
		words := strings.Fields(c.name)
		if len(args) >= len(words) && slices.Equal(args[:len(words)], words) {
			return e.run(c, args[len(words):])
		}
		if words[0] == args[0] {
			verbs = append(verbs, words[1])
		}
	}
	switch {
	case isHelp(args[0]):
		printOverview(e.stdout, "")
	case verbs == nil:
		return usageError{message: fmt.Sprintf("unknown command %q", args[0])}
	case len(args) > 1 && isHelp(args[1]):
		printOverview(e.stdout, args[0])
	default:
		return usageError{command: args[0], message: fmt.Sprintf("%s must be followed by one of: %s", args[0], strings.Join(verbs, ", "))}
	}
	return nil
}

func isHelp(arg string) bool { return arg == "--help" || arg == "-h" }

// flagsOf declares a command's own flags and those that all share.
func (e *env) flagsOf(c command) (*flags, runner) {
	f := newFlags()
	run := c.setup(f)
	f.BoolVar(&e.json, "json", false, "print one JSON object")
	f.BoolVar(&e.keepMarks, "keep-marks", false, "")
	f.Lookup("keep-marks").Hidden = true
	if strings.Contains(c.args, "FILE") {
		f.DurationVar(&e.wait, "wait", 2*time.Second, "how long to wait if another process holds FILE")
		f.IntVar(&e.tuning.ChunkBytes, "chunk-bytes", 0, "")
		f.Lookup("chunk-bytes").Hidden = true // only tests need it
	}
	return f, run
}

func (e *env) run(c command, args []string) error {
	f, run := e.flagsOf(c)
	err := f.Parse(f.sortArgs(args))
	if errors.Is(err, pflag.ErrHelp) {
		c.printHelp(e.stdout, f)
		return nil
	}
	if err == nil {
		err = c.checkArgs(f.Args())
	}
	if err == nil {
		err = f.checkRequired()
	}
	if err != nil {
		e.json = e.json || slices.Contains(args, "--json")
		return usageError{command: c.name, message: err.Error()}
	}
	err = run(e, f.Args())
	if usage := (usageError{}); errors.As(err, &usage) {
		return usageError{command: c.name, message: usage.message}
	}
	return err
}

func (c command) checkArgs(args []string) error {
	words := strings.Fields(c.args)
	for i, word := range words {
		if i >= len(args) && !strings.HasPrefix(word, "[") {
			return fmt.Errorf("%s is missing (ladle %s %s)", strings.TrimSuffix(word, "..."), c.name, c.args)
		}
	}
	if len(args) > len(words) && !strings.Contains(c.args, "...") {
		return fmt.Errorf("unexpected argument %q (%s)", args[len(words)], strings.TrimSpace("ladle "+c.name+" "+c.args))
	}
	// An unset shell variable must not turn "one object" into "all of them".
	for i, arg := range args {
		if word := strings.Trim(words[min(i, len(words)-1)], "[]."); arg == "" && word != "KEY" {
			return fmt.Errorf("%s is empty", word)
		}
	}
	return nil
}

// A usageError is a command line that cannot be understood.
type usageError struct{ command, message string }

func (u usageError) Error() string {
	return fmt.Sprintf("%s; see '%s --help'", u.message, strings.TrimSpace("ladle "+u.command))
}

func usagef(format string, args ...any) error {
	return usageError{message: fmt.Sprintf(format, args...)}
}

const codeUsage ops.Code = "usage"

// exitCodes has every class of error whose exit code is not 1.
var exitCodes = map[ops.Code]int{codeUsage: 2, ops.CodeNotFound: 3, ops.CodeLocked: 4, ops.CodeDamaged: 5}

// fail reports err and returns the exit code.
func (e *env) fail(err error) int {
	code, message := ops.CodeOf(err), e.word(errs.Marked(err))
	if errors.As(err, new(usageError)) {
		code = codeUsage
	} else if code == ops.CodeCanceled {
		message = "interrupted; nothing was changed"
	}
	if e.json && !e.replied {
		_ = e.printJSON(map[string]any{"error": map[string]any{"code": code, "message": message}}) // stderr has it too
	}
	_ = e.stdout.Flush()
	if !e.keepMarks { // the Python package raises it
		fmt.Fprintln(e.stderr, "ladle:", printable(message))
	}
	return max(exitCodes[code], 1)
}
