package cli

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

func FuzzTransferMessages(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00ab\x00\x00\x00\x00"), uint16(3))
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		if got, _ := io.ReadAll(&messageReader{r: bytes.NewReader(data)}); len(got) > len(data) {
			t.Errorf("%d bytes gave %d", len(data), len(got))
		}
		var sent bytes.Buffer
		w := chunkWriter{bufio.NewWriter(&sent)}
		_, _ = w.Write(data[:len(data)/2])
		_, _ = w.Write(data[len(data)/2:])
		if err := w.end(); err != nil {
			t.Fatal(err)
		}
		short := bytes.NewReader(sent.Bytes()[:int(cut)%sent.Len()])
		if _, err := io.ReadAll(&messageReader{r: short}); !errors.Is(err, errCutMessage) {
			t.Errorf("a message that was cut gives %v", err)
		}
		if got, err := io.ReadAll(&messageReader{r: &sent}); err != nil || !bytes.Equal(got, data) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

// None of these makes a request.
func TestAMisplacedURLShowsNoSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	const url = "https://me:secret@127.0.0.1:1/a.csv?sig=secret"
	for _, args := range [][]string{
		{"version", url}, {"gc", url}, {"graph", "import", "f", "g", "a.csv", "--ids=" + url}, {"graph", "export", "f", "g", url, "--format", "csv"},
		{"graph", "export", "f", "g", url}, {"files", "s3://id:secret@bucket/key"}, {"files", "ftp://me:secret@127.0.0.1/a"}, {"graph", "layout", url},
	} {
		var out bytes.Buffer
		if code := Run(t.Context(), append(args, "--json"), nil, &out, &out); code == 0 || strings.Contains(out.String(), "secret") {
			t.Errorf("%v exits with %d: %s", args, code, &out)
		}
	}
}

func TestATransferDrawsOnlyWhileNoBarMoves(t *testing.T) {
	var line statusLine
	var screen bytes.Buffer
	line.transfer(&screen, "downloading", 5, 10)
	line.hold(&screen, 100*quietTime)
	line.transfer(&screen, "downloading", 9, 10)
	if want := "\r\x1b[Kdownloading " + byteSize(5) + " of " + byteSize(10) + "\r\x1b[K"; screen.String() != want {
		t.Errorf("got %q, want %q", &screen, want)
	}
}
