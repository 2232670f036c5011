// SPDX-License-Identifier: GPL-2.0-or-later
// Tomcat with a servlet whose requests hang, once it has served enough to be compiled. It prints
// its port.
import jakarta.servlet.http.*;
import java.io.IOException;
import java.net.*;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.catalina.startup.Tomcat;

public class Storefront extends HttpServlet {
    final ReentrantLock stock = new ReentrantLock();
    final ServerSocket backend = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());

    Storefront() throws IOException {}

    synchronized void reserve() throws InterruptedException {
        Thread.sleep(600_000);
    }

    protected void doGet(HttpServletRequest request, HttpServletResponse response)
        throws IOException {
        try {
            switch (request.getRequestURI()) {
            case "/reserve":
                reserve();
                break;
            case "/count":
                stock.lock();
                new CountDownLatch(1).await();
                break;
            case "/price":
                new URL("http://127.0.0.1:" + backend.getLocalPort()).openStream();
                break;
            }
        } catch (InterruptedException error) {
            throw new IOException(error);
        }
        response.getWriter().println("ok");
    }

    public static void main(String[] args) throws Exception {
        Tomcat tomcat = new Tomcat();

        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Tomcat.addServlet(tomcat.addContext("", null), "shop", new Storefront()).addMapping("/");
        tomcat.start();

        int port = tomcat.getConnector().getLocalPort();
        for (int i = 0; i < 1500; i++)
            try (var page = new URL("http://127.0.0.1:" + port).openStream()) {
                page.readAllBytes();
            }
        System.out.println("{\"port\": " + port + "}");
        tomcat.getServer().await();
    }
}
