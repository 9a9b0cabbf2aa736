#compdef ladle
_ladle() {
	local -a found
	found=(${(f)"$(ladle __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then
		compadd -a found
	else
		_files
	fi
}
# When this file is loaded from fpath, it is the function's first call.
if [[ $funcstack[1] == _ladle ]]; then
	_ladle "$@"
else
	compdef _ladle ladle
fi
