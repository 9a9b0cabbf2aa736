package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/service/client"
	"github.com/ladle/ladle/internal/service/server"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

var serveCommand = command{
	name:    "serve",
	args:    "FILE",
	summary: "Share the file among many processes",
	details: "It listens on a Unix socket that only you can use, and other commands then work through it. TCP needs\n" +
		"a token, from --token-file or LADLE_TOKEN. It logs JSON lines to standard error, and on SIGTERM or\n" +
		"Ctrl-C finishes its calls and exits. FILE is created if it is missing.\n\n" +
		"To start one on demand, run it with --exit-when-idle if nothing answers on the socket. If several\n" +
		"start at once, all but one exit with 4. It waits at least 10 s for its first client, and while it\n" +
		"has any it outlives SIGTERM, SIGINT, SIGHUP, SIGUSR1 and SIGUSR2. Commands never start one.\n\n" +
		"With --write-on-demand, the first write or transaction fails if other readers stay for longer\n" +
		"than --wait, or if FILE cannot be written. The service then goes on reading.\n\n" +
		"Temporary files go in FILE's folder, or in TMPDIR if that is read-only. Another command's\n" +
		"--temp-dir is not passed on to the service.",
	example: "ladle serve run.ladle --print-socket",
	setup: func(f *flags) runner {
		opts, level := server.Options{Limits: server.DefaultLimits()}, "info"
		var tokenFile, cert, key string
		f.text(&opts.Listen, "listen", "HOST:PORT", "also listen on TCP")
		f.text(&tokenFile, "token-file", "PATH", "a file with the token that TCP's clients must give")
		f.text(&cert, "tls-cert", "PATH", "a certificate in PEM, to use TLS there")
		f.text(&key, "tls-key", "PATH", "its key")
		f.BoolVar(&opts.Insecure, "insecure", false, "allow TCP beyond loopback without TLS")
		f.BoolVar(&opts.ReadOnly, "read-only", false, "change no byte, and share the file with other readers")
		f.BoolVar(&opts.WriteOnDemand, "write-on-demand", false, "share the file with other readers until the first call that writes")
		f.DurationVar(&opts.ExitAfter, "exit-when-idle", 0, "exit once there has been no client for this long, and outlive signals while there are clients")
		f.DurationVar(&opts.Drain, "drain", 10*time.Second, "how long calls may take to finish when it stops")
		f.DurationVar(&opts.Stall, "stall", opts.Stall, "drop a client that leaves a request half sent, or a reply unread, for this long")
		count(f, &opts.Connections, "max-connections", 1, "refuse more connections than this")
		f.mebibytes(&opts.Request, "max-request", "refuse a larger request, not counting its files")
		f.mebibytes(&opts.Reply, "max-reply", "refuse to make a larger reply, not counting a file")
		f.mebibytes(&opts.Memory, "max-memory", "refuse large calls while those under way take this much")
		f.tempDir(&opts.TempDir)
		f.choice(&level, "log-level", "the least that is logged; debug has every call", "debug", "info", "warn", "error")
		printSocket := f.Bool("print-socket", false, "only print the path of the socket")
		return func(e *env, args []string) (err error) {
			if err = f.needs(opts.Listen != "", "--listen", "token-file", "tls-cert", "tls-key", "insecure"); err != nil {
				return err
			}
			if opts.Stall <= 0 || opts.Drain < 0 || opts.ExitAfter < 0 || (cert == "") != (key == "") {
				return usagef("a time cannot be negative, nor --stall zero, and --tls-cert goes with --tls-key")
			}
			if opts.ReadOnly && opts.WriteOnDemand {
				return usagef("--read-only refuses the writes that --write-on-demand allows; pass one of them")
			}
			if *printSocket {
				if opts.Socket, err = socketOf(args[0]); err != nil {
					return err
				}
				return e.reply(map[string]string{"socket": opts.Socket}, func() { e.printf("%s", opts.Socket) })
			}
			if err := secure(&opts, tokenFile, cert, key); err != nil {
				return err
			}
			var least slog.Level
			_ = least.UnmarshalText([]byte(level)) // it is one of the choices
			opts.Log = slog.New(slog.NewJSONHandler(inertJSON{e.stderr}, &slog.HandlerOptions{Level: least}))
			return serve(e, args[0], opts)
		}
	},
}

func (f *flags) mebibytes(p *int64, name, usage string) {
	f.Var(value{placeholder: "MIB", initial: fmt.Sprint(*p >> 20), parse: func(s string) error {
		n, err := strconv.ParseInt(s, 10, 64)
		*p = n << 20
		if err != nil || n < 1 || n > 1<<20 {
			return errors.New("it must be a whole number of MiB, from 1 to 1048576")
		}
		return nil
	}}, name, usage)
}

func socketOf(path string) (string, error) {
	socket, err := wire.SocketPath(path)
	if err != nil {
		return "", errs.New(store.ErrNotFound, "cannot find the folder of %s: %w", path, wholefile.Cause(err))
	}
	return socket, nil
}

// secure reads the token and the certificate, and checks them before the file is touched.
func secure(opts *server.Options, tokenFile, cert, key string) error {
	opts.Token = os.Getenv("LADLE_TOKEN")
	if tokenFile != "" {
		token, err := os.ReadFile(tokenFile)
		opts.Token = strings.TrimPrefix(string(token), "\ufeff")
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", tokenFile, wholefile.Cause(err))
		}
	}
	opts.Token = strings.TrimSpace(opts.Token)
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("cannot use %s and %s for TLS: %w", cert, key, err)
		}
		opts.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	if err := opts.Check(); err != nil {
		return usagef("%v", err)
	}
	return nil
}

func serve(e *env, path string, opts server.Options) error {
	signal.Ignore(syscall.SIGPIPE) // whoever reads the log may leave first
	ctx := e.ctx
	if opts.ExitAfter > 0 {
		// A scheduler signals every process of a job, and the clients then need the service for their last writes.
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
		ctx, opts.Leave = context.WithoutCancel(ctx), signals
	}
	opts.LockTimeout = e.wait
	db, err := store.Open(e.ctx, path, store.Options{ReadOnly: opts.ReadOnly || opts.WriteOnDemand, LockTimeout: cmp.Or(e.wait, -1), Tuning: e.tuning})
	if errors.Is(err, store.ErrLocked) {
		if other, failed := client.Dial(e.ctx, path); failed == nil {
			other.Close()
			err = fmt.Errorf("%s already has a service: %w", path, err)
		}
	}
	if err != nil {
		return err
	}
	if dir := filepath.Dir(path); opts.TempDir == "" && unix.Access(dir, unix.W_OK) == nil {
		opts.TempDir = dir
	}
	opts.TempDir = cmp.Or(opts.TempDir, os.TempDir())
	if opts.Socket, err = socketOf(path); err == nil {
		err = server.Serve(ctx, db, opts)
	}
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	opts.Log.Info("stopped", "version", db.Head())
	return e.reply(map[string]any{"version": db.Head()}, func() {})
}
