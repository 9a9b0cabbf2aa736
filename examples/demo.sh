#!/bin/sh
# Imports a small synthetic graph, samples it, replaces it, and draws the same
# batch again from the first version. It leaves demo.ladle in the current folder.
# Usage: examples/demo.sh PATH_TO_LADLE
set -eu

ladle=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
here=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")/." "$work"
cd "$work"

show() {
	printf '\n$ ladle %s\n' "$*"
	"$ladle" "$@" >output.txt
	cat output.txt
}

show graph import run.ladle follows follows.csv
show graph stats run.ladle follows
show graph sample run.ladle follows --nodes 3,7 --fanout 3,2 --seed 1
mv output.txt first.txt
show graph import run.ladle follows follows.csv --undirected --overwrite
show log run.ladle
show graph sample run.ladle follows --nodes 3,7 --fanout 3,2 --seed 1 --at 1
cmp output.txt first.txt
printf '\nThe graph was replaced, and version 1 still gives the same batch.\n'

# The page has more to show with one object of each kind.
{
	"$ladle" graph import run.ladle shop orders.csv --type user:buys:item --time date --reverse
	"$ladle" text import run.ladle notes notes.jsonl --tokenizer tokenizer.json --max-length 16
	"$ladle" tensor merge run.ladle codes shard-0.jsonl shard-1.jsonl
	"$ladle" replay create run.ladle steps --capacity 20 --field obs:float32:2 --field next_obs:float32:2 \
		--field reward:float32 --field done:bool --terminated done
	"$ladle" replay add run.ladle steps steps.npz
	"$ladle" list append run.ladle losses 0.9 0.6 0.45 0.38 0.35
	"$ladle" backup run.ladle "$here/demo.ladle" --overwrite
} >output.txt 2>&1 || { cat output.txt >&2; exit 1; }
printf 'To see the file in a browser, with some more objects in it, run:\n\n    %s ui demo.ladle\n' "$1"
