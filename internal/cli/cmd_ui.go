package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/ladle/ladle/internal/ui"
)

// usualPort is tried first, so that a bookmark and a tunnel still work when the command is run again.
const usualPort = 8642

var uiCommand = command{
	name:    "ui",
	args:    "FILE",
	summary: "Look at the file in a browser",
	details: "It prints an address on this machine, with a token, and serves a read-only page there until Ctrl-C.\n" +
		"A run may write to the file meanwhile. From another machine, use ssh -L PORT:127.0.0.1:PORT.",
	example: "ladle ui run.ladle --port 0 --no-browser",
	setup: func(f *flags) runner {
		var port int
		count(f, &port, "port", 0, fmt.Sprintf("listen on this port, or with 0 on any; the default is %d if that is free", usualPort))
		noBrowser := f.Bool("no-browser", false, "only print the address")
		return func(e *env, args []string) error {
			if isRemote(args[0]) || port > 65535 {
				return usagef("FILE must be a file on this machine, and a port is at most 65535")
			}
			page := ui.New(args[0])
			if err := page.Check(e.ctx); err != nil {
				return err
			}
			listener, err := listenOnLoopback(port, f.Changed("port"))
			if err != nil {
				return err
			}
			defer listener.Close()
			address := fmt.Sprintf("http://%s/?token=%s", listener.Addr(), page.Token)
			err = e.reply(map[string]string{"address": address}, func() { e.printf("%s", address) })
			if err = errors.Join(err, e.stdout.Flush()); err != nil {
				return err
			}
			if !*noBrowser {
				defer openBrowser(address)()
			}
			web := &http.Server{Handler: page, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return e.ctx }}
			defer context.AfterFunc(e.ctx, func() { _ = web.Close() })()
			if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		}
	},
}

func listenOnLoopback(port int, chosen bool) (net.Listener, error) {
	if !chosen {
		if listener, err := listenOnLoopback(usualPort, true); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
}

// openBrowser goes through a private file that leads to the address, since other users can read a command line. The
// address has been printed, so a failure needs no word.
func openBrowser(address string) (done func()) {
	opener := "open"
	if runtime.GOOS != "darwin" {
		opener = "xdg-open"
		if os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" {
			return func() {}
		}
	}
	file, err := os.CreateTemp("", "ladle-ui-*.html")
	if err != nil {
		return func() {}
	}
	_, err = fmt.Fprintf(file, `<!doctype html><meta http-equiv="refresh" content="0;url=%s">`, address)
	if browser := exec.Command(opener, file.Name()); errors.Join(err, file.Close()) == nil && browser.Start() == nil {
		go browser.Wait() //nolint:errcheck // it may last as long as the browser
	}
	return func() { _ = os.Remove(file.Name()) }
}
