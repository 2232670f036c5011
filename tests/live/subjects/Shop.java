// SPDX-License-Identifier: GPL-2.0-or-later
// Shop monitor|collect: "customer" waits for a monitor that main holds, or for full collections.
public class Shop {
    static final Object till = new Object();
    static Object[] stock;

    public static void main(String[] arguments) throws Exception {
        boolean collects = arguments[0].equals("collect");
        Thread customer = new Thread(() -> {
            while (collects)
                System.gc();
            synchronized (till) {
                stock = null;
            }
        }, "customer");

        stock = new Object[collects ? 1_000_000 : 0];
        java.util.Arrays.setAll(stock, i -> new int[2]);
        synchronized (till) {
            customer.start();
            System.out.println("{}");
            Thread.sleep(600_000);
        }
    }
}
