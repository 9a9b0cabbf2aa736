function __ladle_words
    set -l start (commandline -ct)
    set -l found (ladle __complete (commandline -opc)[2..-1] "$start" 2>/dev/null)
    string join \n -- $found
    set -q found[1]
end
complete -c ladle -n '__ladle_words >/dev/null' -f -a '(__ladle_words)'
