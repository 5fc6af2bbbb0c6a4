import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;

/** Prints a URL's body once with each of the JDK's clients, neither of which is told of a proxy. */
class Fetch {
    public static void main(String[] arguments) throws Exception {
        var target = URI.create(arguments[0]);
        var request = HttpRequest.newBuilder(target).build();
        System.out.print(HttpClient.newHttpClient().send(request, BodyHandlers.ofString()).body());
        target.toURL().openStream().transferTo(System.out);
        System.out.flush();
    }
}
