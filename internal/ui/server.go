// Package ui serves the page of "ladle ui", and the reads that the page makes. The page is in the folder of that name,
// as plain modules that need no build.
package ui

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
)

//go:embed page
var embedded embed.FS

// policy lets the page load only its own files and call only its own server. Trusted types forbid it to parse text as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
	"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// A Server shows one file to whoever has its token.
//
// The page keeps the token in its own storage, and sends it with each read. A browser sends a cookie to every port of a
// host, so the cookie has only a hash of the token, and opens only the page's own files.
type Server struct {
	Token string

	path   string
	cookie string
	files  http.Handler
	turns  turns
}

// New returns a server for the file at path, with a random token.
func New(path string) *Server {
	page, _ := fs.Sub(embedded, "page") // the name is valid
	token := rand.Text()
	return &Server{Token: token, path: path, cookie: fmt.Sprintf("%x", sha256.Sum256([]byte(token))), files: http.FileServerFS(page)}
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
		"Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}

	// The port is the one that the browser sees, which a tunnel may have changed.
	_, port, _ := net.SplitHostPort(r.Host)
	cookie := &http.Cookie{Name: "ladle-ui-" + port, Value: s.cookie, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	given, _ := r.Cookie(cookie.Name)
	hasToken := equal(r.URL.Query().Get("token"), s.Token) || equal(r.Header.Get("Authorization"), "Bearer "+s.Token)
	route, isRead := strings.CutPrefix(r.URL.Path, "/v1/")
	switch {
	case !hasToken && (isRead || given == nil || !equal(given.Value, s.cookie)):
		http.Error(w, "Open the address that ladle ui has printed. It has a token, which is new each time that the command runs.", http.StatusUnauthorized)
	case isRead && r.Method == http.MethodPost:
		s.serveRead(w, r, route)
	case !isRead && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		http.SetCookie(w, cookie)
		s.files.ServeHTTP(w, r)
	default:
		http.Error(w, "A read takes POST, and a file GET.", http.StatusMethodNotAllowed)
	}
}
