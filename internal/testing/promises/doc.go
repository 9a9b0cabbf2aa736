// Package promises has no code. Its tests hold a file of every kind to what the manual promises: after a power cut, a
// full disk and damage, under other settings, and in later releases.
package promises
