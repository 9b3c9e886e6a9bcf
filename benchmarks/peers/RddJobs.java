import java.io.*;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.util.*;
import java.util.stream.*;
import org.apache.spark.*;
import org.apache.spark.api.java.*;
import scala.Tuple2;

/** The jobs of src/rdd/jobs.rs, for Spark. Each line of standard input names one, and its input. */
public class RddJobs {
  static final int PARTITIONS = 4, ROUNDS = 10, CLUSTERS = 10, DIMENSIONS = 10;
  static JavaSparkContext sc;

  interface Order<K> extends Comparator<K>, Serializable {}

  static <K> String survey(JavaPairRDD<K, Long> sorted, Order<K> order) {
    List<long[]> runs = sorted.mapPartitions(pairs -> {
      long[] figures = new long[5];
      for (K last = null; pairs.hasNext(); figures[0]++) {
        Tuple2<K, Long> pair = pairs.next();
        if (last != null && order.compare(last, pair._1()) > 0) figures[1]++;
        last = pair._1();
        long mark = pair._2() * 256
            + (last instanceof String word ? word.charAt(word.length() - 1) : ((byte[]) last)[9] & 255);
        figures[2] += pair._2();
        figures[3] += mark;
        figures[4] += mark * figures[0];
      }
      return List.of(figures).iterator();
    }).collect();
    long[] all = new long[4];
    for (long[] run : runs) {
      all[3] = (all[3] + run[4] + run[3] * all[0]) & 0xFFFFFFFFL;
      for (int figure = 0; figure < 3; figure++) all[figure] += run[figure];
    }
    return Arrays.toString(all);
  }

  static Object wordCount(String path) {
    return survey(sc.textFile(path).flatMap(line -> Arrays.asList(line.split(" ")).iterator())
        .mapToPair(word -> new Tuple2<>(word, 1L)).reduceByKey(Long::sum, PARTITIONS).sortByKey(), String::compareTo);
  }

  static Object sort(String path) {
    Order<byte[]> order = Arrays::compareUnsigned;
    return survey(sc.binaryRecords(path, 100)
        .mapToPair(record -> new Tuple2<>(Arrays.copyOf(record, 10), Arrays.copyOfRange(record, 10, 100)))
        .sortByKey(order, true, 2 * PARTITIONS).mapValues(value -> value[89] & 255L), order);
  }

  static Object pageRank(String path) {
    var partitioner = new HashPartitioner(PARTITIONS);
    JavaPairRDD<Integer, int[]> links = sc.textFile(path, PARTITIONS).mapToPair(line -> {
      String[] ends = line.split(" ");
      return new Tuple2<>(Integer.valueOf(ends[0]), Integer.valueOf(ends[1]));
    }).groupByKey(partitioner)
        .mapValues(targets -> StreamSupport.stream(targets.spliterator(), false).mapToInt(to -> to).toArray()).cache();
    JavaPairRDD<Integer, Double> ranks = links.mapValues(targets -> 1.0);
    for (int round = 0; round < ROUNDS; round++)
      ranks = links.join(ranks).values().flatMapToPair(page -> {
        Double share = page._2() / page._1().length;
        List<Tuple2<Integer, Double>> shares = new ArrayList<>(page._1().length);
        for (int target : page._1()) shares.add(new Tuple2<>(target, share));
        return shares.iterator();
      }).reduceByKey(partitioner, Double::sum).mapValues(sum -> 0.15 + 0.85 * sum);
    double total = ranks.map(page -> page._2() * page._2()).reduce(Double::sum);
    links.unpersist(true);
    return total;
  }

  static int nearest(double[][] centres, double[] point) {
    int best = 0;
    double least = Double.MAX_VALUE;
    for (int c = 0; c < centres.length; c++) {
      double distance = 0;
      for (int d = 0; d < DIMENSIONS; d++) distance += (point[d] - centres[c][d]) * (point[d] - centres[c][d]);
      if (distance < least) { least = distance; best = c; }
    }
    return best;
  }

  static Object kMeans(String path) {
    JavaRDD<double[]> points = sc.binaryRecords(path, 8 * DIMENSIONS).map(bytes -> {
      double[] point = new double[DIMENSIONS];
      ByteBuffer.wrap(bytes).asDoubleBuffer().get(point);
      return point;
    }).cache();
    double[][] centres = points.take(CLUSTERS).toArray(double[][]::new);
    for (int round = 0; round < ROUNDS; round++)
      points.mapToPair(p -> new Tuple2<>(nearest(centres, p), p)).aggregateByKey(new double[DIMENSIONS + 1], PARTITIONS,
          (sum, p) -> { for (int d = 0; d < DIMENSIONS; d++) sum[d] += p[d]; sum[DIMENSIONS]++; return sum; },
          (a, b) -> { for (int d = 0; d <= DIMENSIONS; d++) a[d] += b[d]; return a; })
          .collectAsMap().forEach((c, sum) -> Arrays.setAll(centres[c], d -> sum[d] / sum[DIMENSIONS]));
    points.unpersist(true);
    return Arrays.deepToString(centres);
  }

  static long emptyTasks(int count) {
    return sc.parallelize(Collections.nCopies(count, 0), count).count();
  }

  static long peakKib() throws IOException {
    return Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("VmHWM"))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", ""))).sum();
  }

  static void pi() throws IOException {
    long hits = 0, peak = 0;
    for (long[] share : sc.parallelize(IntStream.range(0, 10).boxed().toList(), 10).map(slice -> new long[] {
        LongStream.range(slice * 100_000L, (slice + 1) * 100_000L)
            .filter(dart -> Math.hypot(dart * Math.sqrt(2) % 1, dart * Math.sqrt(3) % 1) <= 1).count(),
        peakKib()}).collect()) {
      hits += share[0];
      peak = Math.max(peak, share[1]);
    }
    System.out.printf("RESULT %.2f %d%n", hits / 250_000.0, Math.max(peak, peakKib()));
  }

  public static void main(String[] args) throws IOException {
    sc = new JavaSparkContext(new SparkConf());
    var requests = new BufferedReader(new InputStreamReader(System.in));
    if (args.length > 0) pi();
    else for (String request; (request = requests.readLine()) != null; ) {
      String[] words = request.split(" ", 2);
      long start = System.nanoTime();
      Object answer = switch (words[0]) {
        case "wordcount" -> wordCount(words[1]);
        case "sort" -> sort(words[1]);
        case "pagerank" -> pageRank(words[1]);
        case "kmeans" -> kMeans(words[1]);
        case "tasks" -> emptyTasks(Integer.parseInt(words[1]));
        case "jobs" -> LongStream.range(0, Integer.parseInt(words[1])).map(job -> emptyTasks(1)).sum();
        default -> throw new IllegalArgumentException("there is no job called " + words[0]);
      };
      System.out.printf("{\"seconds\": %s, \"answer\": %s}%n", (System.nanoTime() - start) / 1e9, answer);
    }
    sc.stop();
  }
}
