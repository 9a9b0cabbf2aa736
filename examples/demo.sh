#!/bin/sh
# Imports a small synthetic graph, samples it, replaces it, and draws the same
# batch again from the first version. Usage: examples/demo.sh PATH_TO_LADLE
set -eu

ladle=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")/follows.csv" "$work"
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
