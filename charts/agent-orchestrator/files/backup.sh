# Takes sqlite or postgresql, a folder, and the number of backups to keep there.
# A backup is a folder that is named after its time, and gets that name only once it is whole.
set -eu
umask 077
store=$1 folder=$2 keep=$3
mkdir -p "$folder"
cd "$folder"

# What a killed run left. If another run is still writing there, it fails.
rm -rf .partial-*
partial=$(mktemp -d .partial-XXXXXX)
trap 'rm -rf "$partial"' EXIT
name=$(date -u +%Y%m%dT%H%M%SZ)

if [ "$store" = sqlite ]; then
  orchestrator db backup "$partial/orchestrator.sqlite" > /dev/null
else
  # The service also takes SQLAlchemy's postgresql+psycopg://.
  url=$(printf '%s\n' "$AGENT_DATABASE_URL" | sed -E '1s|^(postgres(ql)?)\+[a-z0-9_]+://|\1://|')
  # As in the service. With a weaker mode, naming an authority would turn on a check that was not asked for.
  case "$url sslmode=${PGSSLMODE:-}" in
    *sslmode=verify-*) [ -z "${AGENT_CA_FILE:-}" ] || export PGSSLROOTCERT="${PGSSLROOTCERT:-$AGENT_CA_FILE}" ;;
  esac
  pg_dump --no-password --format=custom --file="$partial/orchestrator.dump" --dbname="$url"
  # Dumps of the wrong database would push out the good ones.
  if ! pg_restore --list "$partial/orchestrator.dump" | grep -q 'TABLE DATA .* conversations '; then
    echo "That database has no table of conversations. Give the backup the URL of the service's database." >&2
    exit 1
  fi
fi
sync "$partial"/* "$partial"
mv -T "$partial" "$name"
sync .
echo "Backed up to $folder/$name."

# Only after a success, and never the new one, whatever the clock says.
ls | grep -Ex '[0-9]{8}T[0-9]{6}Z' | grep -vx "$name" | sort -r | tail -n "+$keep" | while read -r old; do
  mv -T "$old" ".partial-$old"
  rm -rf ".partial-$old"
  echo "Removed $old."
done
