# shellcheck shell=bash
# Sourced by the cluster benchmarks. Installs release builds on the test cluster that is already up, and makes a
# namespace and a folder, $shared, which every pod sees as /shared. Both go when the script ends.

die() { echo "${0##*/}: $*" >&2; exit 1; }

cluster() { scripts/testcluster run "$@"; }

median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }

# Seconds from the first job's start to the last one's end, which includes starting the executors.
job_seconds() { # LOG
    local first last
    first=$(awk '/ job [0-9]+ started/ { print $1; exit }' <<<"$1")
    last=$(awk '/ job [0-9]+ succeeded/ { time = $1 } END { print time }' <<<"$1")
    awk -v from="$(date -d "$first" +%s.%N)" -v to="$(date -d "$last" +%s.%N)" 'BEGIN { printf "%.2f\n", to - from }'
}

# Runs a job to its end and prints the driver's log. The arguments are pieces of YAML in flow style.
# A PROGRAM that ends in .py is a file in $shared, and needs a script that has set with_python.
run_job() { # PROGRAM ARGUMENTS EXECUTORS MEMORY CONF SPEC_FIELDS EXECUTOR_POD_FIELDS
    local program="image: \"localhost/firesteel-e2e:dev\", imagePullPolicy: Never, command: [$1]"
    if [[ $1 == *.py ]]; then program="python: {file: /shared/$1}"; fi
    local volumes="volumes: [{name: shared, hostPath: {path: $shared}}]"
    local container='resources: {requests: {cpu: 100m}}, volumeMounts: [{name: shared, mountPath: /shared}]'
    cluster kubectl apply -n "$namespace" -f - >/dev/null <<END
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata: {name: bench}
spec: {$program, arguments: $2,
  sparkConf: {spark.log.level: INFO, $5},
  driver: {memory: 256Mi, template: {spec: {$volumes, containers: [{name: driver, $container}]}}},
  executor: {instances: $3, memory: $4, template: {spec: {$volumes, containers: [{name: executor, $container}], $7}}},
  $6}
END
    cluster kubectl wait -n "$namespace" sparkjob/bench --for 'jsonpath={.status.terminationTime}' --timeout 30m >/dev/null
    cluster kubectl logs -n "$namespace" -l firesteel.dev/role=driver --tail=-1
    cluster kubectl delete -n "$namespace" sparkjob/bench --cascade=foreground >/dev/null
}

cargo build --release --workspace --bins --locked
shared=$(mktemp -d /tmp/firesteel-bench-XXXXXX)
namespace=bench-$$
clean_up() {
    rm -rf "$shared"
    cluster kubectl delete namespace "$namespace" --ignore-not-found --wait=false >/dev/null
}
trap clean_up EXIT
chmod 777 "$shared"

FIRESTEEL_BIN_DIR=$CARGO_TARGET_DIR/release scripts/build-image ${with_python:+--python "$shared/python.tar"} \
    "$shared/product.tar" "$shared/tests.tar"
# shellcheck disable=SC2034
image_bytes=$(stat -c %s "$shared/product.tar")
for archive in "$shared"/*.tar; do scripts/testcluster load "$archive" && rm "$archive"; done
cluster kubectl delete deployment --all -n firesteel --cascade=foreground >/dev/null
cluster helm uninstall firesteel -n firesteel --ignore-not-found >/dev/null
cluster helm install firesteel charts/firesteel -n firesteel --create-namespace --wait >/dev/null
cluster kubectl create namespace "$namespace" >/dev/null
